#include "drive/step_files.hpp"

#include <fmt/core.h>

#include "base/limits.hpp"
#include "base/lines.hpp"
#include "record/reports.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"
#include "usage/stages.hpp"

namespace launch {
namespace {

constexpr std::string_view stages_kind = "stages";

StepUse read_reported_use(const std::string& directory, const RunningStep& step) {
  const std::string reports = reports_directory(directory, step.name);
  StepUse use;
  for (const auto& name : sys::list_directory(reports)) use.add(sys::try_read(reports + "/" + name).value_or(""));
  return use;
}

/// Adds what a killed step had reported to `total`, and notes in `file` what is missing.
void count_killed_step(const std::string& directory, const RunningStep& step, Usage& total, StatusFile& file) {
  const StepUse use = read_reported_use(directory, step);
  // Only ranks that the driver has started on its own machine report through it.
  const bool is_remote = !sys::exists(fmt::format("{}/{}", reports_directory(directory, step.name), relayed_file));
  if (size_of(use.ranks) < step.ranks) file.lacks_cpu_time = true;
  total.elapsed_seconds += use.seconds();
  for (const auto& [number, rank] : use.ranks) {
    const double cpu_seconds = known_or(rank.cpu_seconds, 0);
    add_usage(total, {.cpu_seconds = cpu_seconds,
                      .peak_memory_kib = static_cast<std::int64_t>(known_or(rank.largest_process_kib, 0))});
    if (is_remote) file.remote_cpu_seconds += cpu_seconds;
  }
}

}  // namespace

std::string reports_directory(const std::string& directory, const std::string& step_name) {
  return fmt::format("{}/reports.{}", directory, step_name);
}

void StoredUse::append(int next_step, const StepUse& next) {
  if (next.ranks.empty()) return;
  append_stage(use, next);
  step = next_step;
  ++stages;
}

std::string usage_header(int step, int stages) {
  return LineWriter().word(usage_format).number(step).line() + LineWriter().word(stages_kind).number(stages).line();
}

StoredUse read_stored_usage(const std::string& directory) {
  const auto count_in = [](std::string_view word) {
    return static_cast<int>(std::min<std::int64_t>(limits::total_ranks, decimal(word).value_or(0)));
  };
  const std::string path = fmt::format("{}/{}", directory, usage_file);
  StoredUse stored;
  bool is_first = true;
  sys::forget_lookup(path);
  sys::each_line(path, [&](std::string_view line) {
    LineReader fields(line, ' ');
    const std::string_view kind = fields.word();
    if (std::exchange(is_first, false)) {
      if (kind.starts_with("launch-usage-") && kind != usage_format)
        throw Error(path + " was written by a later launch", "upgrade launch", exit_status::failed);
      stored.step = count_in(fields.rest());
    } else if (kind == stages_kind && !fields.at_end()) {
      stored.stages = count_in(fields.rest());
    } else {
      stored.use.add(line);
    }
  });
  return stored;
}

std::optional<StoredUse> read_usage(const std::string& directory, const StatusFile& file) {
  StoredUse stored = read_stored_usage(directory);
  for (const auto& step : file.killed_steps) stored.append(step.number, read_reported_use(directory, step));
  if (file.running) stored.append(file.running->number, read_reported_use(directory, *file.running));
  return stored.use.ranks.empty() ? std::nullopt : std::optional(std::move(stored));
}

StatusFile with_killed_steps(const std::string& directory, StatusFile file) {
  for (const auto& step : std::exchange(file.killed_steps, {}))
    count_killed_step(directory, step, file.used_earlier, file);
  if (!file.running) return file;
  Usage killed;
  count_killed_step(directory, *file.running, killed, file);
  if (killed.elapsed_seconds == 0) return file;
  // An attempt that has recorded its end has the step's time already.
  if (file.status) killed.elapsed_seconds = 0;
  add_usage(file.used, killed);
  file.running.reset();
  return file;
}

StackRequest::StackRequest(const std::string& directory, const RunningStep& step)
    : path_(reports_directory(directory, step.name)),
      ranks_(step.ranks),
      deadline_(sys::steady_seconds() + stack_poll_seconds(step.ranks) + stack_poll_slack_seconds +
                stack_patience_seconds + 2),
      has_ended_(step.ranks) {
  const std::string file = fmt::format("{}/{}", path_, stack_request_file);
  number_ = 1 + static_cast<int>(decimal(sys::read_line(file)).value_or(0) % limits::total_ranks);
  // A new file in its place could stay unseen over NFS for a minute.
  if (!sys::write_at(file, 0, fmt::format("{}\n", number_)) && sys::exists(path_))
    throw sys::system_error("write " + file, "ask as the user who started the run", exit_status::failed);
}

bool StackRequest::is_done() {
  const double now = sys::steady_seconds();
  if (now < next_look_) return false;
  for (const auto& name : sys::list_directory(path_)) {
    sys::each_line(path_ + "/" + name, [&](std::string_view line) {
      if (auto stack = parse_stack(line); stack && stack->request >= number_) stacks_[stack->rank] = std::move(*stack);
      if (const auto report = parse_report(line); report && report->rank < ranks_) has_ended_[report->rank] = true;
    });
  }
  if (!sys::exists(path_)) has_ended_.assign(ranks_, true);
  next_look_ = sys::steady_seconds() + std::max(0.2, 2 * (sys::steady_seconds() - now));
  for (int rank = 0; rank < ranks_; ++rank) {
    if (!has_ended_[rank] && !stacks_.contains(rank)) return now > deadline_;
  }
  return true;
}

std::string StackRequest::text() const {
  std::vector<RankStack> stacks;
  std::vector<int> ended, silent;
  stacks.reserve(stacks_.size());
  for (const auto& [rank, stack] : stacks_) stacks.push_back(stack);
  for (int rank = 0; rank < ranks_; ++rank) {
    if (!stacks_.contains(rank)) (has_ended_[rank] ? ended : silent).push_back(rank);
  }
  return stacks_text(stacks, ended, silent);
}

}  // namespace launch
