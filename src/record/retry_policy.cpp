#include "record/retry_policy.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

AfterStep out_of_time(const std::string& detail) {
  return {.next = AfterStep::end,
          .status = exit_status::time_limit,
          .outcome = Outcome{State::time_limit, exit_status::time_limit, detail}};
}

/// Under --until, for a program that has ended well or was warned.
AfterStep by_until_file(const Retry& retry, const StepProgress& progress, bool was_warned) {
  if (!progress.until_exists) {
    if (progress.attempt < retry.attempts) return {AfterStep::attempt, exit_status::time_limit};
    return out_of_time(fmt::format("{} does not exist after {}; raise --attempts, or go on with launch rerun",
                                   retry.until, count_of(retry.attempts, "attempt")));
  }
  const bool is_cut_short = was_warned && (progress.has_more || progress.status != 0);
  if (!is_cut_short) return {AfterStep::end, progress.status};
  return out_of_time(retry.until +
                     " exists, but the program was stopped before it had ended; check that the file is complete");
}

/// Whatever status warned ranks end with may only mean "saved", so no further step starts.
AfterStep after_warning(const Retry& retry, const StepProgress& progress) {
  if (!retry.until.empty()) return by_until_file(retry, progress, true);
  if (progress.attempt < retry.attempts) return {AfterStep::attempt, exit_status::time_limit};
  if (retry.runs_again() || progress.has_more) return {AfterStep::last, exit_status::time_limit};
  return {AfterStep::end, progress.status};
}

bool asks_for_attempt(const Retry& retry, const AttemptFacts& facts) {
  // A later attempt would hide the gap in the log.
  if (!facts.lost_output.empty() || has_overriding_fault(facts)) return false;
  if (facts.stopped) return facts.stopped->state == State::stalled && facts.account.attempts < retry.attempts;
  const bool has_passed_setup = facts.account.is_set_up || !facts.has_setup;
  return facts.account.requeued && !facts.account.stopped && has_passed_setup;
}

}  // namespace

std::string AfterStep::events() const {
  std::string lines;
  if (was_warned) lines += event::milestone(Milestone::warned);
  if (next == attempt) lines += event::milestone(Milestone::requeue);
  if (next == last) lines += event::milestone(Milestone::last);
  if (outcome) lines += event::outcome(*outcome);
  return lines;
}

AfterStep after_step(const Retry& retry, const StepProgress& progress) {
  const bool is_job_ending =
      progress.state == State::preempted || progress.state == State::time_limit || progress.has_bad_node;
  const bool has_failed = progress.status != 0 && (!progress.keep_going || is_job_ending);
  // A program that has just started is spared the signal, so a series of short steps would never get it.
  const bool stands_for_warning = progress.has_more && !has_failed && progress.is_warning_due;
  if (progress.was_warned || stands_for_warning) {
    AfterStep after = after_warning(retry, progress);
    after.was_warned = true;
    return after;
  }

  const bool has_succeeded = progress.status == 0 && !progress.has_more;
  if (has_succeeded && !retry.until.empty()) return by_until_file(retry, progress, false);
  const bool needs_other_nodes = progress.state == State::preempted || (progress.has_bad_node && progress.is_queued);
  if (needs_other_nodes && progress.attempt < retry.attempts) {
    return {AfterStep::attempt, exit_status::failed};
  }
  return {has_failed || !progress.has_more ? AfterStep::end : AfterStep::step, progress.status};
}

Again after_attempt(const Retry& retry, const AttemptFacts& facts) {
  if (!asks_for_attempt(retry, facts)) return Again::no;
  return facts.has_scheduler ? Again::requeue : Again::here;
}

Again after_bad_node(const SpareFacts& facts) {
  const bool has_enough = facts.bad_nodes > 0 && facts.bad_nodes <= facts.spares;
  return has_enough && !facts.is_ending && !facts.has_lost_input ? Again::elsewhere : Again::no;
}

bool is_one_attempt_too_many(const Retry& retry, int attempt) { return retry.runs_again() && attempt > retry.attempts; }

Again after_try(int retries, const TaskTries& tries) {
  if (tries.is_worker_ending) return Again::no;
  if (tries.was_asked_to_save) return tries.saved_before + 1 < limits::attempts ? Again::here : Again::no;
  if (tries.status == 0 || tries.failed_before >= retries) return Again::no;
  return tries.has_other_nodes ? Again::elsewhere : Again::here;
}

}  // namespace launch
