#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/reports.hpp"
#include "record/status_file.hpp"

/// The judge: what the evidence comes to. It is pure, and works upwards: from the ranks' reports to a step, from its
/// steps to an attempt, and from the job's own account and its scheduler's to the run. Success needs proof at each
/// level.
namespace launch {

/// What the driver knows of a step beside its ranks' reports.
struct StepFacts {
  int starter_status = 0;
  std::optional<JobReport> verdict;  ///< The scheduler's on the job around the step, if it has answered.
  std::string lost_output;           ///< Why some could not be passed on.
  bool has_ranks = true;
  std::string node_binary;  ///< If the user chose one.
};

StepResult judge_step(const Tally& tally, const StepFacts& facts);

/// What the driver knows when all processes of an attempt are gone.
struct AttemptFacts {
  StatusFile account;  ///< Its events so far.
  int status = 0;      ///< Of its first process.
  bool was_killed = false;
  int steps = 1;  ///< That the job has.
  bool has_setup = false;
  bool has_scheduler = false;      ///< One holds this very job.
  std::optional<Outcome> stopped;  ///< Why the driver stopped it, if it did.
  bool is_at_time_limit = false;   ///< The scheduler's, though it does not say so yet.
  int silent_seconds = 0;
  std::string lost_output;
  std::string name_clash;  ///< The program wrote a file that we need.

  bool has_ended_well() const { return status == 0 && !stopped; }
};

struct AttemptEnd {
  std::optional<int> status;        ///< Nothing where only the scheduler knows what has become of the job.
  std::optional<Outcome> outcome;   ///< Where the steps' own would mislead.
  std::optional<int> setup_status;  ///< Where the set-up ended the job.
};

AttemptEnd judge_attempt(const AttemptFacts& facts);

/// Whether the attempt fails whatever its steps did, or asked for.
bool has_overriding_fault(const AttemptFacts& facts);

/// The job's account and the scheduler's verdict together. `report` is final, or absent where there is none to be had.
Outcome judge(const StatusFile& file, const std::optional<JobReport>& report);

/// What is known of a job that may still be running.
struct JobFacts {
  StatusFile account;
  std::optional<JobReport> report;
  bool scheduler_answered = true;
  bool was_cancelled = false;  ///< By launch cancel.
  bool may_run_again = false;

  bool is_active() const { return report && !is_final(report->state); }
  /// Nothing that could still arrive would change the outcome.
  bool is_settled() const;
};

/// Its state is pending or running until the job has ended.
Outcome judge_so_far(const JobFacts& facts);

/// Who knows best how a user's own batch script ended.
enum class ScriptWitness {
  scheduler,  ///< Nobody else does.
  wrapper,    ///< It keeps the account, which has to prove a success.
  /// The same for a task of an array. PBS reports the array's own status for a task, even for one that never ran.
  tasks_wrapper
};

/// As judge_so_far, for such a script.
Outcome judge_script(const JobFacts& facts, ScriptWitness witness);

/// What is known of an interactive job when the scheduler's command has ended.
struct InteractiveFacts {
  StatusFile account;
  std::optional<JobReport> verdict;
  std::string command;  ///< Its name, and then its status.
  int status = 0;
  std::optional<Outcome> stopped;  ///< Why we stopped it, if we did.
  std::string lost_output;
};

Outcome judge_interactive(const InteractiveFacts& facts);

/// For a job whose driver was a child of ours, and exited with `status`.
Outcome judge_child(const StatusFile& file, int status);

/// A success is none where some of the job's output or input did not arrive. A failure stays as it is.
Outcome spoiled(Outcome outcome, const Outcome& fault);

/// Tasks of an array that ended alike.
struct TaskGroup {
  Outcome outcome;
  std::vector<int> tasks;
};

/// Adds a task to the group with its state and status.
void fold_task(std::vector<TaskGroup>& groups, int task, const Outcome& outcome);

/// Each task's outcome. A group's figures are its tasks' sum, so they go to its first task alone.
std::map<int, Outcome> unfold_tasks(const std::vector<TaskGroup>& groups);

/// The outcome of the first task that did not succeed, and how to repeat all such.
Outcome judge_array(const std::vector<TaskGroup>& groups);

}  // namespace launch
