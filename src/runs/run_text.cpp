#include "runs/run_text.hpp"

#include <fmt/core.h>

#include <map>

#include "base/table.hpp"
#include "base/units.hpp"

namespace launch {

std::string progress_text(const RunView& view) {
  std::string text = view.state == State::unknown ? "in an unknown state" : name_of(view.state);
  if (!view.reason.empty()) text += " (" + view.reason + ")";
  if (!view.expected_start.empty()) text += ", expected to start " + view.expected_start;
  std::map<std::string, std::size_t> counts;
  for (const auto& group : view.task_groups) counts[name_of(group.outcome.state)] += group.tasks.size();
  Words parts;
  for (const auto& [state, count] : counts) parts.push_back(fmt::format("{} {}", count, state));
  return parts.empty() ? text : fmt::format("{}: {}", text, join(parts, ", "));
}

std::string outcome_text(const Outcome& outcome) {
  static const std::map<State, std::string> phrases = {
      {State::cancelled, "was cancelled"},           {State::time_limit, "reached its time limit"},
      {State::out_of_memory, "ran out of memory"},   {State::node_lost, "lost a node"},
      {State::preempted, "was preempted"},           {State::not_started, "never started"},
      {State::unknown, "has ended, outcome unknown"}};
  const auto phrase = phrases.find(outcome.state);
  std::string text = phrase == phrases.end() ? name_of(outcome.state) : phrase->second;
  if (outcome.status != 0) text += fmt::format(" (status {})", outcome.status);
  return outcome.detail.empty() ? text : text + ": " + outcome.detail;
}

std::string usage_text(const Usage& usage, std::int64_t cores) {
  Words parts;
  if (usage.elapsed_seconds > 0) parts.push_back(seconds_text(usage.elapsed_seconds));
  if (const auto share = cpu_share(usage, cores))
    parts.push_back(fmt::format("{:.0f}% of {}", 100 * *share, count_of(cores, "core")));
  if (usage.peak_memory_kib > 0) parts.push_back("peak memory " + memory_text((usage.peak_memory_kib + 1023) / 1024));
  return join(parts, ", ");
}

std::string counts_text(const TaskCounts& counts, bool is_live) {
  std::string text = fmt::format("{} of {} done, {} failed", counts.succeeded, counts.total, counts.failed);
  if (is_live) text += fmt::format(", {} running", counts.running);
  if (is_live && counts.seconds_left > 0) text += fmt::format(", about {} left", format_duration(counts.seconds_left));
  if (!is_live && counts.unfinished() > 0) text += fmt::format(", {} unfinished", counts.unfinished());
  return text;
}

std::string task_groups_table(const std::vector<TaskGroup>& groups) {
  if (groups.empty()) return "";
  std::vector<Words> rows = {{"TASKS", "STATE", "STATUS"}};
  for (const auto& [outcome, tasks] : groups) {
    const std::string status = is_final(outcome.state) ? std::to_string(outcome.status) : "-";
    rows.push_back({TaskArray::of(tasks).to_string(), name_of(outcome.state), status});
  }
  return table_text(rows, 80);
}

}  // namespace launch
