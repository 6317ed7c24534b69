#include "work/farm/task_reports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "drive/observer.hpp"
#include "drive/run_files.hpp"
#include "sys/shared_files.hpp"
#include "work/farm/journal.hpp"
#include "work/farm/task_list.hpp"

namespace launch {
namespace {

std::string state_name(Ledger::State state, bool is_live) {
  if (state == Ledger::waiting) return is_live ? name_of(State::pending) : "unfinished";
  return name_of(state == Ledger::running  ? State::running
                 : state == Ledger::failed ? State::failed
                                           : State::succeeded);
}

std::map<int, const Outcome*> array_outcomes(const RunView& view) {
  std::map<int, const Outcome*> outcomes;
  for (const auto& group : view.task_groups) {
    for (const int task : group.tasks) outcomes[task] = &group.outcome;
  }
  return outcomes;
}

void each_array_row(const RunView& view, const std::function<void(const TaskRow&)>& take) {
  for (const auto& [task, outcome] : array_outcomes(view)) {
    const StatusFile file = read_status_file(fmt::format("{}/{}", view.record.directory, task));
    take({.task = task,
          .values = {{"VALUE", std::to_string(task)}},
          .state = name_of(outcome->state),
          .status = is_final(outcome->state) ? std::optional(outcome->status) : std::nullopt,
          .seconds = judge(file, std::nullopt).usage.elapsed_seconds,
          .host = file.hosts,
          .tries = file.attempts});
  }
}

/// The figures of some tasks that follow each other. A window at a time keeps the memory bounded.
class TaskWindow {
 public:
  static constexpr int size = 1'000'000;

  TaskWindow(const RunView& view, const Farm& farm, int first)
      : first_(first),
        figures_(std::min(size, farm.count() - first + 1)),
        ledger_(read_ledger(view.record.directory, farm, !view.outcome,
                            [this](const TaskEvent& event, const std::string& journal) { add(event, journal); })) {}

  const Ledger& ledger() const { return ledger_; }

  void describe(TaskRow& row) const {
    const Figures& own = figures_[row.task - first_];
    row.tries = ledger_.tries(row.task);
    row.host = hosts_[own.host];
    if (ledger_.state(row.task) <= Ledger::running) return;
    row.status = ledger_.status(row.task);
    row.seconds = static_cast<double>(own.milliseconds) / 1000;
    row.peak_memory_kib = own.peak_memory_kib;
  }

 private:
  struct Figures {
    std::int64_t milliseconds = 0;
    std::int64_t peak_memory_kib = 0;
    int host = 0;
  };

  void add(const TaskEvent& event, const std::string& journal) {
    if (event.task < first_ || event.task - first_ >= size_of(figures_)) return;
    if (journal != journal_) hosts_.push_back(base_name(journal_ = journal));
    figures_[event.task - first_] = {event.milliseconds, event.peak_memory_kib, size_of(hosts_) - 1};
  }

  int first_;
  std::vector<Figures> figures_;
  Words hosts_ = {""};
  std::string journal_;
  Ledger ledger_;
};

void print_farm_logs(const RunView& view, int wanted, Relay& relay) {
  const std::string& directory = view.record.directory;
  const Farm farm = read_farm(directory);
  const Ledger ledger = read_ledger(directory, farm, !view.outcome);
  if (wanted > ledger.size() || (wanted > 0 && ledger.state(wanted) == Ledger::skipped))
    throw Error(fmt::format("--task {}: {} has no such task", wanted, run_name(view.record)),
                wanted > ledger.size() ? fmt::format("its tasks are 1 to {}", ledger.size())
                                       : "it succeeded in the run that this one repeats");
  const auto is_wanted = [&](int task) {
    if (wanted > 0) return task == wanted;
    return ledger.state(task) == Ledger::failed || (view.outcome && ledger.state(task) == Ledger::waiting);
  };
  Words journals;
  std::multimap<int, std::pair<int, std::int64_t>> tries;
  read_ledger(directory, farm, !view.outcome, [&](const TaskEvent& event, const std::string& journal) {
    if (!is_wanted(event.task)) return;
    if (journals.empty() || journals.back() != journal) journals.push_back(journal);
    if (event.kind == TaskEvent::started || !tries.contains(event.task)) tries.emplace(event.task, std::pair{0, 0});
    std::prev(tries.upper_bound(event.task))->second = {size_of(journals) - 1, event.output_end};
  });
  OutputReader output;
  bool ends_line = true;
  const auto print = [&](int /*stream*/, std::string_view bytes) {
    relay.write(1, bytes);
    ends_line = bytes.ends_with('\n');
  };
  each_task(directory, farm, [&](int task, std::string_view line, std::int64_t /*offset*/) {
    if (!tries.contains(task) || relay.failure() != 0) return;
    if (wanted == 0)
      print(1,
            fmt::format(
                "{}==> task {}, {}, {} <==\n", ends_line ? "" : "\n", task, task_label(farm.values(task, line)),
                ledger.state(task) == Ledger::failed ? fmt::format("status {}", ledger.status(task)) : "unfinished"));
    for (auto one = tries.lower_bound(task); one != tries.upper_bound(task); ++one) {
      const std::string& journal = journals[one->second.first];
      if (!output.read(journal, one->second.second, print))
        throw Error(fmt::format("the output of task {} cannot be read from {}.out", task, journal),
                    "the file is damaged or gone; launch logs may still have that output", exit_status::failed);
    }
  });
}

void print_array_logs(const RunView& view, int wanted, Relay& relay) {
  const auto outcomes = array_outcomes(view);
  if (wanted >= 0 && !outcomes.contains(wanted))
    throw Error(fmt::format("--task {}: {} has no such task", wanted, run_name(view.record)),
                "its tasks are " + view.record.array.ranges_text());
  for (const auto& [task, outcome] : outcomes) {
    if (wanted >= 0 ? task != wanted : !is_final(outcome->state) || outcome->status == 0) continue;
    if (wanted < 0) relay.write(1, fmt::format("==> task {}, status {} <==\n", task, outcome->status));
    LogReader log(fmt::format("{}/{}", view.record.directory, task));
    while (log.pump([&](int /*stream*/, std::string_view bytes) { relay.write(1, bytes); }) && relay.failure() == 0)
      continue;
  }
}

}  // namespace

std::optional<TaskCounts> task_progress(const Record& record) {
  if (record.task_count == 0) return std::nullopt;
  const std::string path = fmt::format("{}/{}", record.directory, farm_file::progress);
  sys::forget_lookup(path);
  return parse_progress(sys::read_line(path));
}

TaskSummary summarize_tasks(const RunView& view, int most_failures) {
  const Farm farm = read_farm(view.record.directory);
  const Ledger ledger = read_ledger(view.record.directory, farm, !view.outcome && view.state != State::pending);
  TaskSummary summary{ledger.counts()};
  if (!view.outcome) summary.counts.seconds_left = task_progress(view.record).value_or(TaskCounts{}).seconds_left;
  if (summary.counts.failed == 0 || most_failures == 0) return summary;
  each_task(view.record.directory, farm, [&](int task, std::string_view line, std::int64_t /*offset*/) {
    if (ledger.state(task) == Ledger::failed && size_of(summary.failures) < most_failures)
      summary.failures.push_back({.task = task, .values = farm.values(task, line), .status = ledger.status(task)});
  });
  return summary;
}

void each_task_row(const RunView& view, const std::function<void(const TaskRow&)>& take) {
  if (view.record.task_count == 0) return each_array_row(view, take);
  const Farm farm = read_farm(view.record.directory);
  std::optional<TaskWindow> window;
  each_task(view.record.directory, farm, [&](int task, std::string_view line, std::int64_t /*offset*/) {
    if ((task - 1) % TaskWindow::size == 0) window.emplace(view, farm, task);
    const Ledger::State state = window->ledger().state(task);
    if (state == Ledger::skipped) return;
    TaskRow row{task, farm.values(task, line), state_name(state, !view.outcome)};
    window->describe(row);
    take(row);
  });
}

void print_task_logs(const RunView& view, std::optional<int> task) {
  const RunObserver everyone;
  Relay relay(everyone, {});
  if (view.record.task_count > 0 && task == 0)
    throw Error("--task 0: tasks are numbered from 1", "launch status --csv lists them");
  view.record.task_count > 0 ? print_farm_logs(view, task.value_or(0), relay)
                             : print_array_logs(view, task.value_or(-1), relay);
  errno = relay.failure();
  if (errno != 0) throw sys::system_error("write the output", "check where it goes", exit_status::failed);
}

std::optional<std::string> tasks_to_skip(const Record& record, bool only_failed) {
  if (!only_failed) return sys::try_read(fmt::format("{}/{}", record.directory, farm_file::skipped)).value_or("");
  const Ledger ledger = read_ledger(record.directory, read_farm(record.directory), false);
  if (ledger.counts().succeeded == ledger.counts().total) return std::nullopt;
  return ledger.finished_ranges();
}

}  // namespace launch
