#include "work/farm/journal.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lines.hpp"
#include "work/farm/task_list.hpp"

namespace launch {
namespace {

constexpr int nodes_per_directory = 200;
constexpr int trailer_bytes = 30;

std::string trailer_text(std::int64_t earlier_end, std::size_t bytes, int stream) {
  return fmt::format("\n{:016}{:011}{}\n", earlier_end, bytes, stream);
}

TaskEvent::Kind kind_by(const Orders& orders, const TaskEvent& failure) {
  if (orders.void_tries.contains(failure.offset)) return TaskEvent::interrupted;
  return orders.upheld.contains(failure.offset) ? TaskEvent::upheld : failure.kind;
}

/// In one write, since the node's other slots append to the same file.
void append_whole(const sys::Descriptor& file, const std::string& path, std::string_view bytes) {
  errno = ENOSPC;  // A short write sets none.
  if (sys::write_some(file.get(), bytes) != bytes.size())
    throw sys::system_error("write " + path, "free some space, and use launch rerun --failed", exit_status::failed);
}

void publish_writes(const sys::Descriptor& file, const std::string& path) {
  if (!sys::flush(file.get()))
    throw sys::system_error("write " + path, "free some space, and use launch rerun --failed", exit_status::failed);
}

}  // namespace

std::string journal_path(const std::string& round_directory, const std::string& host, int nodes) {
  const std::size_t shard = std::hash<std::string>{}(host) % (nodes / nodes_per_directory + 1);
  return fmt::format("{}/{}/{}", round_directory, shard, replace_all(host, "/", "_"));
}

JournalWriter::JournalWriter(std::string journal, int slot) : stem_(std::move(journal)), slot_(slot) {
  sys::try_make_directories(sys::parent_of(stem_));
  log_ = sys::open_to_append(stem_ + ".log");
  if (log_) output_ = sys::open_to_append(stem_ + ".out");
  if (!output_)
    throw sys::system_error("write " + stem_ + ".log", "choose an --output-dir that all nodes can write to",
                            exit_status::failed);
}

std::int64_t JournalWriter::add_output(std::int64_t output_end, int stream, std::string_view bytes) {
  append_whole(output_, stem_ + ".out", std::string(bytes) + trailer_text(output_end, bytes.size(), stream));
  return sys::offset_of(output_.get());
}

void JournalWriter::add(TaskEvent event) {
  event.slot = slot_;
  if (event.output_end > 0) publish_writes(output_, stem_ + ".out");
  append_whole(log_, stem_ + ".log", event_line(event));
  publish_writes(log_, stem_ + ".log");
}

void JournalReader::read(const Take& take) {
  for (const auto& shard : sys::list_directory(directory_)) {
    const Words names = decimal(shard) ? sys::list_directory(fmt::format("{}/{}", directory_, shard)) : Words{};
    for (const auto& name : names) {
      if (!name.ends_with(".log")) continue;
      const std::string host = name.substr(0, name.size() - 4);
      const std::string journal = fmt::format("{}/{}/{}", directory_, shard, host);
      const bool has_orders = !offsets_.contains(journal) && contains(names, orders_path(host));
      if (has_orders) orders_[journal] = parse_orders(sys::try_read(orders_path(journal)).value_or(""));
      read_journal(journal, take);
    }
  }
}

void JournalReader::read_journal(const std::string& journal, const Take& take) {
  const sys::Descriptor file = sys::open_to_read(journal + ".log");
  // Without an end fixed here, a busy node could keep us from the others. And a later line may point to output
  // that NFS does not show to whoever has already opened the .out file.
  Orders& orders = orders_[journal];
  const std::int64_t size = std::min(sys::file_size(file.get()), orders.fence.value_or(INT64_MAX));
  for (std::int64_t& offset = offsets_[journal]; offset < size;) {
    sys::seek(file.get(), offset);
    const std::string_view bytes = sys::read_some(file.get(), buffer_).substr(0, size - offset);
    std::string_view lines = whole_lines(bytes);
    // A crash can leave a long run of NUL bytes.
    const bool is_too_long = lines.empty() && bytes.size() == sys::most_read_bytes;
    const std::size_t taken = is_too_long ? bytes.size() : lines.size();
    if (taken == 0) break;
    offset += static_cast<std::int64_t>(taken);
    while (const auto line = take_whole_line(lines)) {
      std::optional<TaskEvent> event = parse_event(*line);
      if (!event) continue;
      event->offset = offset - static_cast<std::int64_t>(lines.size() + line->size() + 1);
      if (event->is_failure()) event->kind = kind_by(orders, *event);
      take(*event, journal);
    }
  }
  for (const int task : std::exchange(orders.abandoned, {})) take({TaskEvent::interrupted, task}, journal);
}

Ledger read_ledger(const std::string& run_directory, const Farm& farm, bool is_live, const JournalReader::Take& take) {
  Ledger ledger(farm.count(), farm.retries);
  ledger.skip(sys::try_read(fmt::format("{}/{}", run_directory, farm_file::skipped)).value_or(""));
  const int rounds = count_rounds(run_directory);
  for (int round = 1; round <= rounds; ++round) {
    JournalReader(round_directory(run_directory, round)).read([&](const TaskEvent& event, const std::string& journal) {
      if (ledger.add(event) && take) take(event, journal);
    });
    if (round < rounds || !is_live) ledger.end_round();
  }
  return ledger;
}

bool OutputReader::read(const std::string& journal, std::int64_t output_end,
                        const std::function<void(int, std::string_view)>& take, std::int64_t last_bytes) {
  if (output_end > 0 && journal != std::exchange(journal_, journal)) file_ = sys::open_to_read(journal + ".out");
  struct Piece {
    std::int64_t offset;
    std::int32_t bytes;
    int stream;
  };
  std::vector<Piece> pieces;
  while (output_end >= trailer_bytes && sys::read_at(file_.get(), output_end - trailer_bytes, trailer_bytes, buffer_)) {
    const auto earlier_end = decimal(std::string_view(buffer_).substr(1, 16));
    const std::int64_t bytes = decimal(std::string_view(buffer_).substr(17, 11)).value_or(INT32_MAX);
    const std::int64_t offset = output_end - trailer_bytes - bytes;
    if (!earlier_end || bytes >= INT32_MAX || *earlier_end > offset) break;
    pieces.push_back({offset, static_cast<std::int32_t>(bytes), buffer_[28] == '2' ? 2 : 1});
    last_bytes -= bytes;
    output_end = last_bytes > 0 ? *earlier_end : 0;
  }
  return std::all_of(pieces.rbegin(), pieces.rend(),
                     [&](const Piece& piece) {
                       return sys::read_at(file_.get(), piece.offset, piece.bytes, buffer_) &&
                              (take(piece.stream, buffer_), true);
                     }) &&
         output_end == 0;
}

}  // namespace launch
