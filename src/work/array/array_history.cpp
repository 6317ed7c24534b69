// What has become of an array's tasks.

#include "work/array/array_history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "adapters/scheduler/scheduler.hpp"
#include "drive/run_files.hpp"
#include "runs/run_text.hpp"

namespace launch {
namespace {

std::string directory_of_task(const Record& record, int task) { return fmt::format("{}/{}", record.directory, task); }

/// Matches a scheduler's reports with an array's tasks, and has each task judged.
class ArrayAssessment {
 public:
  ArrayAssessment(RunView& view, const JobReports& reports)
      : view_(view),
        indices_(view.record.array.indices()),
        is_by_place_(view.record.batch && !scheduler_named(view.record.scheduler).takes_indices(view.record.array)),
        is_known_to_scheduler_(!reports.empty()) {
    for (const JobReport& report : reports) add(report);
  }

  /// Returns whether every task is settled.
  bool run() {
    // The scheduler may forget how a task ended long before the last one has, so the record keeps what no file tells.
    std::map<int, Outcome> remembered = unfold_tasks(view_.record.task_groups);
    for (const int task : indices_) {
      fold_task(view_.task_groups, task, remembered.contains(task) ? remembered[task] : assess(task));
    }

    if (has(State::running)) {
      view_.state = State::running;
    } else if (has(State::pending)) {
      view_.state = State::pending;
    } else {
      view_.outcome = judge_array(view_.task_groups);
    }
    return is_settled_;
  }

 private:
  void add(const JobReport& report) {
    if (report.tasks.empty()) {
      on_all_ = &report;
      return;
    }
    try {
      for (const int task : TaskArray::parse(report.tasks).indices()) {
        by_task_[is_by_place_ && task < size_of(indices_) ? indices_[task] : task] = &report;
      }
    } catch (const Error&) {
      on_all_ = &report;  // A list that the scheduler cut short.
    }
  }

  /// Null where the scheduler has nothing to say of the task whose status file is `file`.
  const JobReport* report_on(int task, const StatusFile& file) const {
    static const JobReport succeeded{.state = State::succeeded};
    static const JobReport failed{.state = State::failed};
    static const JobReport removed{.state = State::cancelled};

    const JobReport* report = on_all_;
    const bool is_whole_job = is_by_place_ && indices_.size() == 1;
    if (by_task_.contains(task)) {
      report = by_task_.at(task);
    } else if (file.status && !is_whole_job) {
      report = nullptr;
    }
    // The task may have been taken off the queue without a trace, or have ended before the array was cancelled.
    if (report == nullptr) return is_known_to_scheduler_ && file.attempts == 0 ? &removed : nullptr;
    const bool ended_before_cancel = report->state == State::cancelled && file.status && file.is_set_up;
    if (!ended_before_cancel) return report;
    return file.status == 0 ? &succeeded : &failed;
  }

  Outcome assess(int task) {
    const std::string directory = directory_of_task(view_.record, task);
    const bool is_active = by_task_.contains(task) && !is_final(by_task_.at(task)->state);
    const StatusFile file = is_active ? StatusFile{} : read_status_file(directory);
    const JobReport* report = report_on(task, file);
    const JobFacts facts = job_facts(view_, directory, file, report);

    Outcome outcome = judge_so_far(facts);
    const bool only_others_may_run = report == on_all_ && file.attempts == 0;
    if (outcome.state == State::running && only_others_may_run) outcome.state = State::pending;
    is_settled_ = is_settled_ && facts.is_settled();
    if (facts.is_settled() && is_schedulers_doing(facts.report->state) && view_.record.attempts == 1) {
      fold_task(view_.record.task_groups, task, outcome);
    }
    return outcome;
  }

  bool has(State state) const {
    return std::any_of(view_.task_groups.begin(), view_.task_groups.end(),
                       [state](const TaskGroup& group) { return group.outcome.state == state; });
  }

  RunView& view_;
  std::vector<int> indices_;
  bool is_by_place_;  ///< The scheduler numbers the tasks by their places in the list, from 0.
  bool is_known_to_scheduler_;
  std::map<int, const JobReport*> by_task_;
  const JobReport* on_all_ = nullptr;
  bool is_settled_ = true;
};

class ArrayHistory : public History, public TaskHistory {
 public:
  bool has_one_log(const Record& /*record*/) const override { return false; }
  std::vector<int> separate_tasks(const Record& record) const override { return record.array.indices(); }

  void remove_files(const Record& record, RunFiles& files) const override {
    for (const int task : separate_tasks(record)) {
      files.remove_attempts(directory_of_task(record, task));
      files.remove_directory(directory_of_task(record, task));
    }
  }

  bool assess(RunView& view, const JobReports& reports) const override { return ArrayAssessment(view, reports).run(); }

  std::string results_table(const RunView& view) const override { return task_groups_table(view.task_groups); }

  const TaskHistory* tasks(const Record& /*record*/) const override { return this; }

  void each_row(const RunView& view, const Metric* metric,
                const std::function<void(const TaskRow&)>& take) const override {
    for (const auto& [task, outcome] : outcomes_by_task(view.task_groups)) {
      const StatusFile file = read_status_file(directory_of_task(view.record, task));
      TaskRow row{.task = task,
                  .values = {{"VALUE", std::to_string(task)}},
                  .state = name_of(outcome->state),
                  .status = is_final(outcome->state) ? std::optional(outcome->status) : std::nullopt,
                  .seconds = judge(file, std::nullopt).usage.elapsed_seconds,
                  .host = file.hosts,
                  .tries = file.attempts};
      score_by_output(row, view.record, metric);
      take(row);
    }
  }

  void print_logs(const RunView& view, const LogChoice& choice, Relay& relay) const override {
    print_separate_logs(view.record, view.task_groups, choice, relay);
  }
};

}  // namespace

const History& array_history() {
  static const ArrayHistory history;
  return history;
}

}  // namespace launch
