#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/scheduler/scheduler.hpp"

namespace launch {

/// What the first rank to fail wrote down.
struct RankFailure {
  int status = 0;
  std::string rank;  ///< "-" for a program that is no rank.
  std::string host;
  std::string signal;  ///< Its name, or "-".
};

struct StepResult {
  int number = 0;
  int status = 0;
  double seconds = 0;
  std::optional<RankFailure> failure;
};

/// The job script's own account of its latest attempt.
struct StatusFile {
  int attempts = 0;  ///< 0 where the script has not started.
  double started = 0;
  double ended = 0;
  std::string job_id;
  std::vector<StepResult> steps;
  std::optional<int> setup_status;
  bool warned = false;    ///< The ranks got the signal that comes before the time limit.
  bool was_last = false;  ///< It was warned with work left, and no attempt.
  bool requeued = false;
  bool stopped = false;  ///< The script got a signal to end.
  bool out_of_attempts = false;
  std::optional<int> status;  ///< Only a script that reached its end has one.
  std::int64_t output_bytes = 0;
};

/// Skips what it cannot read, such as a last line that is still being written.
StatusFile parse_status_file(std::string_view text);

/// How a run ended.
struct Outcome {
  State state = State::unknown;
  int status = 0;
  std::string detail;
  Usage usage;

  bool is_known() const { return state != State::unknown; }
};

/// The job's account and the scheduler's verdict together. `report` is final, or absent where there is none to be had.
Outcome judge(const StatusFile& file, const std::optional<JobReport>& report);

/// Whether a job in this state must have written files that are worth waiting for.
bool leaves_status_file(State state);

/// Tasks of an array that ended alike.
struct TaskGroup {
  Outcome outcome;
  std::vector<int> tasks;
};

/// Adds a task to the group with its state and status.
void fold_task(std::vector<TaskGroup>& groups, int task, const Outcome& outcome);
/// The outcome of the first task that did not succeed, and how to repeat all such.
Outcome judge_array(const std::vector<TaskGroup>& groups);

}  // namespace launch
