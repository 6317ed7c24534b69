// The verdict on a user's own batch script. Its status is the script's, unless the scheduler ended it.

#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "record/judge.hpp"

namespace launch {

namespace {

std::string ending_text(int status) {
  if (status <= exit_status::signal_base) return fmt::format("exited with status {}", status);
  return fmt::format("ended with status {}, as after signal {}", status, status - exit_status::signal_base);
}

std::string step_text(const FailedStep& step) {
  std::string name = step.number.empty() ? "a step" : "step " + step.number;
  if (!step.command.empty()) name += ", " + in_quotes(step.command) + ",";
  if (step.state == State::out_of_memory) return name + " ran out of memory";
  if (step.state == State::node_lost) return name + " lost a node";
  if (step.state == State::time_limit) return name + " reached its time limit";
  return name + " " + (step.status == 0 ? "was cancelled" : ending_text(step.status));
}

std::string failed_steps_text(const std::vector<FailedStep>& steps) {
  std::string text = step_text(steps.front());
  if (steps.size() > 1) text += fmt::format(" ({} failed in all)", count_of(size_of(steps), "step"));
  return text;
}

Outcome ended_by_scheduler(const JobReport& report) {
  Outcome outcome{report.state, status_for(report.state)};
  if (report.state == State::time_limit) outcome.detail = time_limit_advice(0);
  if (report.state == State::out_of_memory) outcome.detail = "ask for more with --mem";
  if (report.state == State::node_lost) outcome.detail = "the scheduler reports " + report.state_name;
  if (report.state == State::not_started) {
    outcome.detail = report.reason.empty() ? "a job that it depends on did not succeed" : report.reason;
  }
  if (report.state == State::out_of_memory && !report.failed_steps.empty()) {
    outcome.detail.insert(0, failed_steps_text(report.failed_steps) + "; ");
  }
  return outcome;
}

Outcome with_scripts_status(int status) {
  return status == 0 ? Outcome{State::succeeded} : Outcome{State::failed, status, "the script " + ending_text(status)};
}

Outcome by_report(const JobReport& report) {
  if (is_schedulers_doing(report.state)) return ended_by_scheduler(report);
  const std::vector<FailedStep>& steps = report.failed_steps;
  const int status = report.status.value_or(0);
  // The script cannot make up for these.
  const auto fatal = std::find_if(steps.begin(), steps.end(), [](const FailedStep& step) {
    return step.state == State::out_of_memory || step.state == State::node_lost;
  });
  if (fatal != steps.end()) return {fatal->state, status != 0 ? status : status_for(fatal->state), step_text(*fatal)};

  if (report.state != State::succeeded && status == 0) {
    const std::string reason = report.reason.empty() ? "" : " (" + report.reason + ")";
    return {State::failed, exit_status::failed, "the scheduler reports " + report.state_name + reason};
  }
  Outcome outcome = with_scripts_status(status);
  if (steps.empty()) return outcome;
  outcome.detail = status == 0 ? failed_steps_text(steps) + ", and the script went on"
                               : outcome.detail + "; " + failed_steps_text(steps);
  return outcome;
}

Outcome by_account(const JobFacts& facts, int minutes) {
  const StatusFile& account = facts.account;
  if (account.status && !account.stopped) return with_scripts_status(*account.status);
  if (facts.was_cancelled) return {State::cancelled, exit_status::cancelled};
  if (!account.stopped) {
    return {State::unknown, exit_status::failed, "the scheduler has forgotten it, and keeps no history or accounting"};
  }
  // The scheduler's clock started before the wrapper's, with the prologue.
  const int slack_seconds = std::clamp(minutes * 3, 10, 120);
  if (minutes > 0 && account.ended - account.started + slack_seconds >= 60.0 * minutes) {
    return {State::time_limit, exit_status::time_limit, time_limit_advice(0)};
  }
  return {State::cancelled, exit_status::cancelled, "it was sent a signal to end, as at a limit or by a cancel"};
}

}  // namespace

Outcome judge_script(const JobFacts& facts, int minutes) {
  if (facts.is_active()) return {facts.report->state};
  Outcome outcome = facts.report ? by_report(*facts.report) : by_account(facts, minutes);
  // A script that catches the signal may still exit with 0.
  if (facts.account.stopped) outcome = spoiled(outcome, by_account(facts, minutes));
  Usage& usage = outcome.usage = facts.report ? facts.report->usage : Usage{};
  outcome.is_accounted = usage.cpu_seconds > 0;
  if (usage.elapsed_seconds == 0 && facts.report) usage.elapsed_seconds = facts.report->run_seconds;
  if (usage.elapsed_seconds == 0) usage.elapsed_seconds = std::max(0.0, facts.account.ended - facts.account.started);
  return outcome;
}

}  // namespace launch
