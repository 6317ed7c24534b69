// What has become of a batch script. Mostly only its scheduler knows.

#include "work/script/script_history.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "drive/run_files.hpp"
#include "runs/run_files.hpp"
#include "runs/run_text.hpp"
#include "runs/shell.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "work/script/script_files.hpp"
#include "work/script/script_logs.hpp"
#include "work/script/script_wrapper.hpp"

namespace launch {

namespace {

JobFacts script_facts(const RunView& view, const StatusFile& account, const JobReport* report) {
  JobFacts facts{.account = account, .scheduler_answered = view.scheduler_answered};
  if (report != nullptr) facts.report = *report;
  const auto may_be_shell = [&](const FailedStep& step) {
    return step.number.empty() && step.state == State::failed &&
           sys::exists(view.record.directory + "/" + entered_file);
  };
  if (facts.report) std::erase_if(facts.report->failed_steps, may_be_shell);
  facts.was_cancelled = view.scheduler_answered && !facts.is_active() && was_cancelled(view.record.directory);
  return facts;
}

bool has_wrapper(const Record& record) { return scheduler_named(record.scheduler).batch_scripts()->needs_wrapper(); }

/// Whether nothing more will be learnt of it.
bool is_script_settled(const RunView& view, const Outcome& outcome) {
  // An accounting that is behind may yet learn of a job that the queue has forgotten.
  constexpr std::int64_t longest_lag_seconds = std::int64_t{7} * 24 * 3600;
  if (!is_final(outcome.state) || !view.scheduler_answered) return false;
  return outcome.is_known() || sys::now_seconds() > view.record.created + longest_lag_seconds;
}

/// Judges each task of a script's array.
class ScriptArray {
 public:
  ScriptArray(RunView& view, const JobReports& reports) : view_(view), indices_(view.record.array.indices()) {
    for (const int task : indices_) by_task_[task] = nullptr;
    for (const JobReport& report : reports) add(report);
    for (const auto& [task, outcome] : remembered_) by_task_.emplace(task, nullptr);
  }

  /// Returns whether every task is settled.
  bool run() {
    for (const auto& [task, report] : by_task_) {
      const Outcome outcome = assess(task, report);
      if (note_.empty() && outcome.status == 0 && !outcome.detail.empty()) {
        note_ = fmt::format("; in task {}, {}", task, outcome.detail);
      }
      fold_task(view_.task_groups, task, outcome);
    }
    const std::vector<TaskGroup>& groups = view_.task_groups;
    for (const State state : {State::running, State::pending}) {
      const auto has_state = [state](const TaskGroup& group) { return group.outcome.state == state; };
      view_.state = state;
      if (std::any_of(groups.begin(), groups.end(), has_state)) return false;
    }
    view_.outcome = whole_outcome();
    return is_settled_;
  }

 private:
  void add(const JobReport& report) {
    const TaskArray tasks = array_or_none(report.tasks);
    if (tasks.empty()) on_all_ = &report;
    const bool is_by_place = is_numbered_by_place(view_.record.array, scheduler_named(view_.record.scheduler));
    for (const int task : tasks.indices()) {
      by_task_[is_by_place && task < size_of(indices_) ? indices_[task] : task] = &report;
    }
  }

  Outcome assess(int task, const JobReport* report) {
    if (report == nullptr && remembered_.contains(task)) return remembered_[task];
    // That the array as a whole has succeeded proves nothing of a task.
    const bool speaks_for_all = on_all_ != nullptr && on_all_->state != State::succeeded;
    const bool is_active = report != nullptr && !is_final(report->state);
    const StatusFile file =
        is_active ? StatusFile{} : read_status_file(fmt::format("{}/{}", view_.record.directory, task));
    if (report == nullptr && !file.status && speaks_for_all) report = on_all_;
    const JobFacts facts = script_facts(view_, file, report);
    Outcome outcome =
        judge_script(facts, has_wrapper(view_.record) ? ScriptWitness::tasks_wrapper : ScriptWitness::scheduler);
    if (!outcome.is_known() && remembered_.contains(task)) return remembered_[task];
    const bool is_settled = is_script_settled(view_, outcome);
    is_settled_ = is_settled_ && is_settled;
    // The scheduler may forget it long before the last task has ended.
    if (is_settled && !remembered_.contains(task)) fold_task(view_.record.task_groups, task, outcome);
    return outcome;
  }

  /// It has the highest of its tasks' statuses, as under sbatch --wait.
  Outcome whole_outcome() const {
    std::vector<TaskGroup> groups = view_.task_groups;
    std::stable_sort(groups.begin(), groups.end(),
                     [](const TaskGroup& a, const TaskGroup& b) { return a.outcome.status > b.outcome.status; });
    Outcome outcome = judge_array(groups);
    outcome.detail += note_;
    return outcome;
  }

  RunView& view_;
  std::vector<int> indices_;
  std::map<int, const JobReport*> by_task_;  ///< Null where the scheduler says nothing of it.
  std::map<int, Outcome> remembered_ = unfold_tasks(view_.record.task_groups);
  const JobReport* on_all_ = nullptr;
  std::string note_;  ///< On the first task that succeeded after a failed step.
  bool is_settled_ = true;
};

class ScriptHistory : public History, public TaskHistory {
 public:
  bool has_one_log(const Record& record) const override { return record.array.empty(); }
  std::vector<int> separate_tasks(const Record& record) const override { return record.array.indices(); }
  bool has_own_account() const override { return false; }
  bool may_have_late_files(const Record& record) const override { return has_wrapper(record); }

  std::unique_ptr<RunOutput> output(const Record& record, std::optional<int> task) const override {
    return script_output(record, task);
  }

  std::string output_place(const RunView& view) const override {
    const std::string path = script_output_path(view.record);
    if (path.empty() || path == "/dev/null" || view.state == State::not_started) return "";
    const bool is_missing = has_one_log(view.record) && !sys::exists(path);
    return is_missing ? "there is no output file " + path : "output in " + path;
  }

  /// The script's output is the user's, and stays.
  void remove_files(const Record& record, RunFiles& files) const override {
    for (const char* directory : {script_file::copy, script_file::submitted, script_file::wrapper}) {
      files.remove_file(script_path(record, directory));
      files.remove_directory(record.directory + "/" + directory);
    }
    files.remove_file(record.directory + "/" + entered_file);
    for (const int task : separate_tasks(record)) {
      files.remove_file(fmt::format("{}/{}/status", record.directory, task));
      files.remove_directory(fmt::format("{}/{}", record.directory, task));
    }
  }

  bool assess(RunView& view, const JobReports& reports) const override {
    // A site may have made an array of it.
    const auto is_of_tasks = [](const JobReport& report) { return !report.tasks.empty(); };
    if (!view.record.array.empty() || std::any_of(reports.begin(), reports.end(), is_of_tasks)) {
      return ScriptArray(view, reports).run();
    }
    const JobReport* report = reports.empty() ? nullptr : &reports.back();
    const JobFacts facts = script_facts(view, view.status_file, report);
    const Outcome outcome =
        judge_script(facts, has_wrapper(view.record) ? ScriptWitness::wrapper : ScriptWitness::scheduler);
    view.state = outcome.state;
    if (is_final(outcome.state)) view.outcome = outcome;
    if (facts.is_active() && report->run_seconds > 0)
      view.status_file.started = sys::epoch_seconds() - report->run_seconds;
    return is_script_settled(view, outcome);
  }

  std::string results_table(const RunView& view) const override { return task_groups_table(view.task_groups); }

  std::string details(const RunView& view) const override {
    const std::string path = script_output_path(view.record);
    return (path.empty() ? "" : fmt::format("  {:<11}{}\n", "log", path)) + results_table(view);
  }

  const TaskHistory* tasks(const Record& record) const override { return record.array.empty() ? nullptr : this; }

  void each_row(const RunView& view, const Metric* metric,
                const std::function<void(const TaskRow&)>& take) const override {
    for (const auto& [task, outcome] : outcomes_by_task(view.task_groups)) {
      TaskRow row{.task = task,
                  .values = {{"VALUE", std::to_string(task)}},
                  .state = name_of(outcome->state),
                  .status = is_final(outcome->state) ? std::optional(outcome->status) : std::nullopt,
                  .seconds = -1};
      score_by_output(row, view.record, metric);
      take(row);
    }
  }

  void print_logs(const RunView& view, const LogChoice& choice, Relay& relay) const override {
    print_separate_logs(view.record, view.task_groups, choice, relay);
  }
};

}  // namespace

const History& script_history() {
  static const ScriptHistory history;
  return history;
}

}  // namespace launch
