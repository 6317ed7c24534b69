#pragma once

#include <functional>

#include "drive/observer.hpp"
#include "record/record.hpp"
#include "runs/output.hpp"
#include "runs/run_files.hpp"
#include "usage/metric.hpp"

namespace launch {

/// What has become of the tasks of a run, for kinds of work that have tasks.
class TaskHistory {
 public:
  virtual ~TaskHistory() = default;
  /// Every task, in order. With a `metric`, each has the figure that its output gives.
  virtual void each_row(const RunView& view, const Metric* metric,
                        const std::function<void(const TaskRow&)>& take) const = 0;
  /// What one task has written so far; or with none, what each failed task has, under a heading.
  virtual void print_logs(const RunView& view, const LogChoice& choice, Relay& relay) const = 0;
};

/// What a kind of work knows of its runs once they have started. By default it is for one job with one log.
class History {
 public:
  virtual ~History() = default;

  // Its files.

  /// Otherwise each of `separate_tasks` has an output of its own, and any status file in a directory named by its
  /// number.
  virtual bool has_one_log(const Record& /*record*/) const { return true; }
  virtual std::vector<int> separate_tasks(const Record& /*record*/) const { return {}; }
  /// That of the job, or of one such task.
  virtual std::unique_ptr<RunOutput> output(const Record& record, std::optional<int> task) const;
  /// For the closing line: "output in PATH". Empty where there is none.
  virtual std::string output_place(const RunView& view) const;
  /// Removes those that are not a driver's, nor there from the start.
  virtual void remove_files(const Record& /*record*/, RunFiles& /*files*/) const {}

  // Its verdict.

  /// Asks the judge, and sets the view's state, or its outcome once it has ended. `reports` are on this run alone.
  /// Returns whether nothing that could still arrive would change the outcome.
  virtual bool assess(RunView& view, const JobReports& reports) const;
  /// A driver writes its status file. Otherwise we learn of its end only by asking the scheduler.
  virtual bool has_own_account() const { return true; }
  /// Whether a file that has yet to show up could tell more than the scheduler has.
  virtual bool may_have_late_files(const Record& /*record*/) const { return true; }
  /// The words for an outcome, which may be better than the judge's. Its state and status stay.
  virtual std::string explain(const Record& /*record*/, const Outcome& outcome) const { return outcome.detail; }
  virtual bool has_unmeasured_ranks(const Record& /*record*/) const { return false; }

  // What is shown of it.

  /// For launch usage.
  virtual std::vector<SlowNode> slow_nodes(const RunView& /*view*/) const { return {}; }
  /// It is asked several times a second.
  virtual std::optional<TaskCounts> progress(const Record& /*record*/) const { return std::nullopt; }
  /// Stands above the closing line.
  virtual std::string results_table(const RunView& /*view*/) const { return ""; }
  /// Lines that follow the closing line of a run that failed. Each starts with a line end.
  virtual std::string way_forward(const RunView& /*view*/) const { return ""; }
  /// What launch wait prints.
  virtual std::string answer(const RunView& /*view*/) const { return ""; }
  /// Ends the text of launch status.
  virtual std::string details(const RunView& view) const { return results_table(view); }
  /// For launch status --json. It prints, since there may be millions of rows. `metric` may be null.
  virtual void print_json(const RunView& view, const RunFacts& facts, const Metric* metric) const;
  /// For launch status --svg. Throws Error where there is nothing to draw.
  virtual void draw(const RunView& view, const std::string& path) const;
  /// Null where it has no tasks.
  virtual const TaskHistory* tasks(const Record& /*record*/) const { return nullptr; }
};

/// That of the run's kind, from the table of kinds.
const History& history_of(const Record& record);

/// For the judge: what is known of the job, or the task, whose status file in `directory` is `account`.
/// `report` may be null.
JobFacts job_facts(const RunView& view, const std::string& directory, const StatusFile& account,
                   const JobReport* report);

/// Prints `document`, the JSON of a status, with the key "tasks" added for the rows of the run's tasks.
void print_json_with_rows(std::string document, const RunView& view, const Metric* metric);

/// Gives `row` the figure in that task's own output, if there is a `metric`.
void score_by_output(TaskRow& row, const Record& record, const Metric* metric);

}  // namespace launch
