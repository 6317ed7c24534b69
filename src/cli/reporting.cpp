#include "cli/reporting.hpp"

#include <fmt/core.h>

#include <memory>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/log.hpp"
#include "runs/run_directory.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "usage/report/run_usage.hpp"
#include "work/farm/task_reports.hpp"
#include "work/farm/task_status.hpp"

namespace launch {
namespace {

class Progress {
 public:
  void show(const RunView& view) {
    const bool counts_tasks = view.task_counts && view.state == State::running;
    if (counts_tasks && !is_live_ && !view.record.batch) return;
    const std::string text = counts_tasks && is_live_
                                 ? counts_text(*view.task_counts, true)
                                 : fmt::format("{} is {}", run_name(view.record), progress_text(view));
    if (!is_live_) {
      if (text != std::exchange(last_, text)) log::note(text);
      return;
    }
    // The live line would tear a line of output that is only half there.
    if (has_output_ && view.state == State::running) return;
    const double since = view.state == State::running && view.status_file.started > 0
                             ? view.status_file.started
                             : static_cast<double>(view.record.created);
    const std::int64_t elapsed = std::max<std::int64_t>(0, sys::now_seconds() - static_cast<std::int64_t>(since));
    const std::string line = fmt::format("launch: [{}] {}", format_duration(elapsed), text);
    if (line != std::exchange(last_, line)) log::live_line(line);
  }

  void make_room(bool ends_line) {
    log::clear_live_line();
    last_ = is_live_ ? "" : last_;
    has_output_ = !ends_line;
  }

 private:
  bool is_live_ = sys::is_terminal(2) && value_of(sys::current_environment(), "TERM") != "dumb";
  bool has_output_ = false;
  std::string last_;
};

}  // namespace

RunObserver terminal_observer() {
  const auto progress = std::make_shared<Progress>();
  return {.warn = [](const std::string& text) { log::warning(text); },
          .note = [](const std::string& text) { log::note(text); },
          .progress = [progress](const RunView& view) { progress->show(view); },
          .before_output = [progress](std::string_view bytes) { progress->make_room(bytes.ends_with('\n')); }};
}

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

std::string parts_table(const RunView& view) {
  if (!view.task_groups.empty()) {
    std::vector<Words> rows = {{"TASKS", "STATE", "STATUS"}};
    for (const auto& [outcome, tasks] : view.task_groups) {
      const bool ended = is_final(outcome.state);
      rows.push_back(
          {TaskArray::of(tasks).to_string(), name_of(outcome.state), ended ? std::to_string(outcome.status) : "-"});
    }
    return table_text(rows, 80);
  }
  const Words& values = view.record.step_values;
  if (values.size() < 2 && (values.empty() || values[0].empty())) return "";
  std::vector<Words> rows = {{"RUN", "VALUE", "STATUS", "TIME"}};
  const auto& steps = view.status_file.steps;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool ran = i < steps.size();
    rows.push_back({std::to_string(i), values[i], ran ? std::to_string(steps[i].status) : "-",
                    ran ? seconds_text(steps[i].seconds) : "-"});
  }
  return table_text(rows);
}

int conclude(const Followed& followed, bool may_tidy) {
  const Record& record = followed.view.record;
  log::clear_live_line();
  if (!followed.view.outcome) {
    const std::string advice = fmt::format(
        "no longer following {0}, which goes on\n  come back:  launch logs --follow {1}\n  or end it:  launch cancel "
        "{1}",
        run_name(record), run_word(record));
    // In: launch ... 2>&1 | tee log, the same key has ended tee.
    if (followed.by_key && !sys::is_terminal(2))
      sys::write_all(sys::open_to_write("/dev/tty").get(), fmt::format("launch: warning: {}\n", advice));
    log::warning(advice);
    return exit_status::signal_base + followed.signal;
  }
  const Outcome& outcome = *followed.view.outcome;
  if (const std::string table = parts_table(followed.view); !table.empty())
    log::note("results\n" + std::string(trim(table)));
  const std::string usage = usage_text(outcome.usage, record.cores);
  const std::string log_file = record.array.empty() ? "out.txt" : "TASK/out.txt";
  std::string line =
      fmt::format("{} {}{}", run_name(record), outcome_text(outcome), usage.empty() ? "" : " [" + usage + "]");
  // The driver's last counts may be old, if it was killed.
  const auto counts = followed.view.status_file.status ? task_progress(record) : std::nullopt;
  if (counts) line += "; tasks: " + counts_text(*counts, false);
  const ClosingFinding finding = worst_finding(followed.view);
  const bool has_files = !may_tidy || outcome.status != record.outcome.value_or(outcome).status || !tidy_up(record);
  if (has_files && (followed.view.status_file.attempts > 0 || !record.array.empty()))
    line += fmt::format("; output in {}/{}", record.directory, log_file);
  const bool has_tasks_left = record.task_count > 0 && !(counts && counts->succeeded == counts->total);
  if (has_files && has_tasks_left && outcome.status != 0)
    line += fmt::format("\n  see what failed:  launch logs {0} --failed\n  run what is left: launch rerun {0} --failed",
                        run_word(record));
  line += finding.text;
  if (has_files && finding.lacks_command) line += "\n  more: launch usage " + run_word(record);
  if (outcome.status == 0) {
    log::note(line);
  } else {
    log::error(line);
  }
  return outcome.status;
}

}  // namespace launch
