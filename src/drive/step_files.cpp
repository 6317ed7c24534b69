#include "launch/drive/step_files.hpp"

#include <fmt/core.h>

#include "launch/base/limits.hpp"
#include "launch/record/reports.hpp"
#include "launch/sys/files.hpp"
#include "launch/sys/host.hpp"

namespace launch {

std::string reports_directory(const std::string& directory, const std::string& step_name) {
  return fmt::format("{}/reports.{}", directory, step_name);
}

std::optional<StoredUse> read_usage(const std::string& directory, const StatusFile& file) {
  StoredUse stored;
  if (file.running) {
    const std::string reports = reports_directory(directory, file.running->name);
    for (const auto& name : sys::list_directory(reports))
      stored.use.add(sys::try_read(reports + "/" + name).value_or(""));
    stored.step = file.running->number;
    if (!stored.use.ranks.empty()) return stored;
  }
  const std::string path = fmt::format("{}/{}", directory, usage_file);
  bool is_first = true;
  sys::each_line(path, [&](std::string_view line) {
    if (!std::exchange(is_first, false)) return stored.use.add(line);
    const auto [format, step] = split_once(line, ' ');
    if (format.starts_with("launch-usage-") && format != usage_format)
      throw Error(path + " was written by a later launch", "upgrade launch", exit_status::failed);
    stored.step = static_cast<int>(std::min<std::int64_t>(limits::runs, decimal(step).value_or(0)));
  });
  return stored.use.ranks.empty() ? std::nullopt : std::optional(std::move(stored));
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
