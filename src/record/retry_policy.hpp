#pragma once

#include <optional>
#include <string>

#include "model/retry.hpp"
#include "record/judge.hpp"

/// The retry policy: whether work that has ended runs again. It is pure, and whoever asks does what it says.
namespace launch {

enum class Again {
  no,
  here,       ///< At once, in the same place.
  elsewhere,  ///< On another node.
  requeue     ///< When the scheduler starts the job again.
};

/// What the driver of the steps knows when one has ended.
struct StepProgress {
  int attempt = 1;
  int status = 0;               ///< Of the first step that failed in this attempt.
  State state = State::failed;  ///< What this step's status stands for, if that is not 0.
  bool has_more = false;        ///< Steps.
  bool keep_going = false;
  bool was_warned = false;      ///< Its ranks got the signal that comes before the time limit.
  bool is_warning_due = false;  ///< It is time for that signal.
  bool until_exists = false;
  bool has_bad_node = false;  ///< That is why the step failed.
  bool is_queued = false;     ///< So another attempt may get other nodes.
};

struct AfterStep {
  enum Next {
    step,     ///< The next one, if there is one.
    end,      ///< The job is over.
    attempt,  ///< This attempt is over, and the job is to have another.
    last,     ///< It has work left, and no attempt.
  };
  Next next = step;
  int status = 0;  ///< The attempt's, so far.
  bool was_warned = false;
  std::optional<Outcome> outcome;  ///< Where the steps' own would mislead.

  /// The lines that record this in the status file.
  std::string events() const;
};

/// `retry.until` is the file's name, for messages.
AfterStep after_step(const Retry& retry, const StepProgress& progress);

/// With any answer but `no`, judge_attempt counts only if the job cannot be requeued after all.
Again after_attempt(const Retry& retry, const AttemptFacts& facts);

/// What the driver of the steps knows when ranks have ended for a bad node.
struct SpareFacts {
  int bad_nodes = 0;
  int spares = 0;
  bool is_ending = false;       ///< The job is, or its time.
  bool has_lost_input = false;  ///< They have read from a pipe.
};

Again after_bad_node(const SpareFacts& facts);

/// A scheduler may start a job again, asked or not.
bool is_one_attempt_too_many(const Retry& retry, int attempt);

/// What a farm's worker knows when one try of a task has ended.
struct TaskTries {
  int status = 0;
  int failed_before = 0;
  bool was_asked_to_save = false;  ///< Then its status proves nothing.
  int saved_before = 0;
  bool is_worker_ending = false;
  bool has_other_nodes = false;
};

Again after_try(int retries, const TaskTries& tries);

}  // namespace launch
