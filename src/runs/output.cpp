#include "runs/output.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "drive/run_files.hpp"
#include "runs/history.hpp"
#include "sys/files.hpp"
#include "sys/log.hpp"

namespace launch {

namespace {

class DriversLog : public RunOutput {
 public:
  explicit DriversLog(const std::string& directory) : path_(directory + "/out.txt"), reader_(directory) {}

  bool pump(const Take& take) override { return reader_.pump(take); }
  void keep_last(int lines) override { reader_.skip_to(start_of_last_lines(sys::open_to_read(path_).get(), lines)); }
  bool exists() override { return reader_.exists(); }
  bool lacks(const StatusFile& account) const override {
    return reader_.offset() < account.output_bytes || (account.attempts > 0 && !reader_.exists());
  }

 private:
  std::string path_;
  LogReader reader_;
};

/// Looks for the start of the last `lines` in `piece`, which ends the text or comes just before the last piece that it
/// got. Lowers `lines` by those that it passes. The line end that closes the text must not be in it.
std::optional<std::size_t> count_back(std::string_view piece, int& lines) {
  for (auto end = piece.rfind('\n'); end != std::string_view::npos; end = piece.substr(0, end).rfind('\n')) {
    if (--lines == 0) return end + 1;
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<RunOutput> drivers_log(const std::string& directory) { return std::make_unique<DriversLog>(directory); }

std::int64_t most_tail_bytes(int lines) {
  constexpr std::int64_t bytes_each = 10'000;
  return (std::int64_t{1} << 20) + bytes_each * lines;
}

std::int64_t start_of_last_lines(int fd, int lines, std::int64_t earliest) {
  constexpr std::int64_t piece_bytes = 8192;
  const std::int64_t size = sys::file_size(fd);
  if (lines == 0) return size;
  const std::int64_t limit = std::max(earliest, size - most_tail_bytes(lines));
  std::string piece;
  for (std::int64_t end = size - 1; end > limit; end -= piece_bytes) {
    const std::int64_t start = std::max(limit, end - piece_bytes);
    if (!sys::read_at(fd, start, end - start, piece)) break;
    if (const auto found = count_back(piece, lines)) return start + static_cast<std::int64_t>(*found);
  }
  if (limit > earliest) log::warning(fmt::format("the lines are so long that only {} bytes are shown", size - limit));
  return limit;
}

std::string_view last_lines(std::string_view text, int lines) {
  if (lines == 0 || text.empty()) return "";
  return text.substr(count_back(text.substr(0, text.size() - 1), lines).value_or(0));
}

void print_output(RunOutput& output, std::optional<int> last_lines, Relay& relay) {
  if (last_lines) output.keep_last(*last_lines);
  const auto print = [&](int /*stream*/, std::string_view bytes) { relay.write(1, bytes); };
  while (output.pump(print) && relay.failure() == 0) continue;
}

void print_separate_logs(const Record& record, const std::vector<TaskGroup>& groups, const LogChoice& choice,
                         Relay& relay) {
  const auto print = [&](int task) {
    print_output(*history_of(record).output(record, task), choice.last_lines, relay);
  };
  const auto outcomes = outcomes_by_task(groups);
  if (choice.task && outcomes.contains(*choice.task)) return print(*choice.task);
  std::vector<int> tasks;
  for (const auto& [task, outcome] : outcomes) {
    tasks.push_back(task);
    if (choice.task || !is_final(outcome->state) || outcome->status == 0) continue;
    relay.write(1, fmt::format("==> task {}, status {} <==\n", task, outcome->status));
    print(task);
  }
  if (!choice.task) return;
  throw Error(fmt::format("--task {}: {} has no such task", *choice.task, run_name(record)),
              "its tasks are " + TaskArray::of(tasks).ranges_text());
}

std::map<int, const Outcome*> outcomes_by_task(const std::vector<TaskGroup>& groups) {
  std::map<int, const Outcome*> outcomes;
  for (const auto& group : groups) {
    for (const int task : group.tasks) outcomes[task] = &group.outcome;
  }
  return outcomes;
}

}  // namespace launch
