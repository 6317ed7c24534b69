#include "work/farm/task_list.hpp"

#include <fmt/core.h>

#include <cstring>

#include "sys/host.hpp"
#include "sys/shared_files.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"
#include "work/farm/ledger.hpp"
#include "work/farm/sheet.hpp"

namespace launch {
namespace {

constexpr const char* keep_shared = "keep the run's directory where all the job's nodes can read it";

/// Passes on all of the user's file, and then an empty piece.
TaskFile read_through(const std::string& named, const std::function<void(std::string_view)>& take) {
  const bool is_ours = named == "-";
  if (is_ours && sys::is_terminal(0)) throw Error("standard input is a terminal", "pipe the tasks in, or name a file");
  if (!is_ours && sys::is_directory(named))
    throw Error(in_quotes(named) + " is a directory", "name a file with one task on each line");
  const sys::Descriptor file = is_ours ? sys::Descriptor() : sys::open_to_read(named);
  if (!is_ours && !file) throw sys::system_error("read " + in_quotes(named), "check its name and permissions");

  const bool is_kept = is_ours || !sys::is_regular_file(named);
  static sys::Descriptor kept;
  if (is_kept) kept = sys::open_memory_file();
  const int fd = is_ours ? 0 : file.get();
  std::string buffer;
  from_origin(is_ours ? "standard input" : in_quotes(named), [&] {
    for (std::string_view bytes = "-"; !bytes.empty();) {
      sys::await_input(fd);
      errno = 0;
      bytes = sys::read_some(fd, buffer);
      if (bytes.empty() && errno != 0) throw sys::system_error("read it", "check where it comes from");
      take(bytes);
      if (is_kept && !sys::write_all(kept.get(), bytes)) throw sys::system_error("keep it", "put the tasks in a file");
    }
  });
  return {is_kept ? fmt::format("/proc/self/fd/{}", kept.get()) : sys::absolute_path(named), is_kept};
}

template <typename Scanner>
void scan_file(const std::string& path, std::int64_t offset, Scanner& scanner) {
  const sys::Descriptor file = sys::open_to_read(path);
  sys::seek(file.get(), offset);
  std::string buffer;
  for (std::string_view bytes = "-"; !bytes.empty();) scanner.add(bytes = sys::read_some(file.get(), buffer));
  scanner.finish();
}

}  // namespace

TaskFile look_at_task_file(const std::string& named) {
  int lines = 0;
  LineScanner scanner(
      [&](std::string_view /*line*/, std::int64_t /*offset*/) { lines = checked_task_count(lines + 1); });
  TaskFile found = read_through(named, [&](std::string_view bytes) {
    if (!bytes.empty()) return scanner.add(bytes);
    scanner.finish();
    if (lines > 0) return;
    throw Error("it has no tasks: it is empty, or has only blank lines and # comments", "write one task on each line");
  });
  found.lines = lines;
  found.head = sys::head_of_text(found.path);
  return found;
}

TaskFile look_at_table(const std::string& named, const std::string& command, const Words& others) {
  SheetCheck check(command, others);
  TaskFile found =
      read_through(named, [&](std::string_view bytes) { bytes.empty() ? check.finish() : check.add(bytes); });
  found.lines = check.rows();
  found.samples = check.samples();
  found.sheet = check.sheet();
  found.warnings = check.warnings();
  return found;
}

TaskValues find_sample_lines(const std::string& path) {
  const std::string name = "VALUE";
  ValueSamples samples;
  LineScanner scanner([&](std::string_view line, std::int64_t /*offset*/) { samples.add(name, line); });
  scan_file(path, 0, scanner);
  return samples.values();
}

Farm read_farm(const std::string& run_directory) {
  const std::string path = fmt::format("{}/{}", run_directory, farm_file::description);
  const auto text = sys::try_read(path);
  if (!text) throw sys::system_error("read " + path, keep_shared, exit_status::failed);
  try {
    return parse_farm(*text);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path, error.what()), error.way_out(), exit_status::failed);
  }
}

void each_task(const std::string& run_directory, const Farm& farm, const TakeTask& take) {
  each_task_in(fmt::format("{}/{}", run_directory, farm_file::lines), farm, take);
}

void each_task_in(const std::string& path, const Farm& farm, const TakeTask& take) {
  const int grid_size = farm.grid_size();
  int lines = 0;
  const auto take_line = [&](std::string_view line, std::int64_t offset) {
    for (int i = 1; i <= grid_size && lines < std::max(1, farm.lines); ++i) take(lines * grid_size + i, line, offset);
    ++lines;
  };
  if (farm.lines == 0) return take_line("", 0);
  if (const Sheet& sheet = farm.sheet; farm.has_table()) {
    RowScanner scanner(sheet.separator, RowScanner::Quotes::strict, {sheet.rows_offset},
                       [&](const SheetRow& row) { take_line(row.text, row.offset); });
    scan_file(path, sheet.rows_offset, scanner);
  } else {
    LineScanner scanner(take_line);
    scan_file(path, 0, scanner);
  }
  if (lines != farm.lines)
    throw Error(fmt::format("{} had {}, and now has {}", path, count_of(farm.lines, "task"), lines),
                "start the run again, and leave that file unchanged", exit_status::failed);
}

std::string round_directory(const std::string& run_directory, int round) {
  // A thousand attempts may each have several rounds, and a directory is to stay small.
  constexpr int rounds_each = 500;
  return fmt::format("{}/{}/{}/{}", run_directory, farm_file::directory, round / rounds_each, round);
}

int count_rounds(const std::string& run_directory) {
  int rounds = 0;
  while (sys::exists_now(round_directory(run_directory, rounds + 1))) ++rounds;
  return rounds;
}

int write_todo(const std::string& run_directory, int round, const Farm& farm, const Ledger& ledger,
               const std::function<bool(int)>& is_handed_over) {
  const std::string path = round_directory(run_directory, round) + "/todo";
  sys::try_make_directories(sys::parent_of(path));
  const sys::Descriptor file = sys::open_to_append(path);
  std::string bytes;
  const auto write = [&] {
    if (!file || !sys::write_all(file.get(), bytes) || !sys::flush(file.get()))
      throw sys::system_error("write " + path, "free some space, and use launch rerun --failed", exit_status::failed);
    bytes.clear();
  };
  int count = 0;
  each_task(run_directory, farm, [&](int task, std::string_view line, std::int64_t offset) {
    if (ledger.state(task) != Ledger::waiting) return;
    const Todo todo{task, is_handed_over(task), static_cast<std::uint32_t>(line.size()),
                    static_cast<std::uint32_t>(ledger.tries(task)), offset};
    bytes.resize(bytes.size() + sizeof todo);
    std::memcpy(&bytes[bytes.size() - sizeof todo], &todo, sizeof todo);
    ++count;
    if (bytes.size() >= (std::size_t{1} << 20)) write();
  });
  write();
  return count;
}

TodoReader::TodoReader(const std::string& run_directory, int round)
    : path_(round_directory(run_directory, round) + "/todo"),
      lines_(sys::open_to_read(fmt::format("{}/{}", run_directory, farm_file::lines))) {
  // count_rounds may have looked for this round from this node, before a driver on another one began it.
  sys::forget_lookup(path_);
  todo_ = sys::open_to_read(path_);
  if (!todo_) throw Error("cannot read " + path_, keep_shared, exit_status::failed);
}

Todo TodoReader::read(int position, std::string& line) const {
  Todo todo;
  const bool has_entry =
      sys::read_at(todo_.get(), std::int64_t{position} * std::int64_t{sizeof todo}, sizeof todo, line);
  if (has_entry) std::memcpy(&todo, line.data(), sizeof todo);
  if (!has_entry || !sys::read_at(lines_.get(), todo.line_offset, todo.line_bytes, line))
    throw Error(fmt::format("cannot read task {} of {}", position + 1, path_), keep_shared, exit_status::failed);
  return todo;
}

Todo TodoReader::find(int task, std::string& line) const {
  int first = 0;
  int last = static_cast<int>(sys::file_size(todo_.get()) / std::int64_t{sizeof(Todo)}) - 1;
  while (first < last) {
    const int middle = first + (last - first) / 2;
    if (read(middle, line).task < task) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  const Todo todo = read(first, line);
  if (todo.task != task) throw Error(fmt::format("{} lacks task {}", path_, task), keep_shared, exit_status::failed);
  return todo;
}

}  // namespace launch
