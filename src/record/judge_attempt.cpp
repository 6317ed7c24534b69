// The verdict on one attempt of a job, which its driver records.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "record/judge.hpp"

namespace launch {
namespace {

AttemptEnd ended_as(const Outcome& outcome) { return {.status = outcome.status, .outcome = outcome}; }

AttemptEnd failed_since(const std::string& detail) { return ended_as({State::failed, exit_status::failed, detail}); }

bool is_spoiled_by_clash(const AttemptFacts& facts) { return facts.has_ended_well() && !facts.name_clash.empty(); }

bool was_ended_at_time_limit(const AttemptFacts& facts) {
  return facts.account.stopped && !facts.stopped && facts.is_at_time_limit;
}

/// Whether the recorded steps account for the status. A set-up's shell may exit with anything.
bool is_explained_by_steps(const AttemptFacts& facts) {
  const StatusFile& account = facts.account;
  const auto has_failed = [](const StepResult& step) { return step.status != 0; };
  const bool has_failed_step = std::any_of(account.steps.begin(), account.steps.end(), has_failed);
  if (facts.status == 0) return size_of(account.steps) == facts.steps && !has_failed_step;
  return !facts.was_killed && (has_failed_step || account.outcome || account.was_last);
}

/// For an attempt that nothing stopped, and whose set-up is done.
AttemptEnd by_steps(const AttemptFacts& facts) {
  const std::string& lost = facts.lost_output;
  if (facts.account.requeued && lost.empty()) return {.status = facts.status};
  if (!lost.empty() && facts.status == 0) return failed_since("the program succeeded, but " + lost);
  if (!lost.empty() && facts.account.requeued) return failed_since("it was not requeued, since " + lost);
  if (!is_explained_by_steps(facts)) {
    return failed_since(fmt::format("its driver was killed, or ended early with status {}", facts.status));
  }
  if (lost.empty()) return {.status = facts.status};

  StatusFile ended = facts.account;
  ended.status = facts.status;
  Outcome outcome = judge(ended, std::nullopt);
  outcome.detail += "; " + lost;
  return ended_as(outcome);
}

}  // namespace

bool has_overriding_fault(const AttemptFacts& facts) {
  return is_spoiled_by_clash(facts) || was_ended_at_time_limit(facts);
}

AttemptEnd judge_attempt(const AttemptFacts& facts) {
  if (is_spoiled_by_clash(facts)) return failed_since("the program succeeded, but " + facts.name_clash);
  if (was_ended_at_time_limit(facts)) {
    return ended_as({State::time_limit, exit_status::time_limit, time_limit_advice(facts.silent_seconds)});
  }
  if (facts.stopped) return ended_as(*facts.stopped);
  // Only the scheduler knows whether this is a cancel, the time limit, or the start of another attempt.
  if (facts.account.stopped && facts.has_scheduler) return {};
  if (facts.account.stopped)
    return ended_as({State::cancelled, exit_status::cancelled, "its driver was sent a signal"});
  if (facts.has_setup && !facts.account.is_set_up) {
    return {.status = facts.status == 0 ? exit_status::failed : facts.status, .setup_status = facts.status};
  }
  return by_steps(facts);
}

}  // namespace launch
