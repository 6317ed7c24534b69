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
  if (const auto state = report.ended_part) {
    return {*state, status_for(*state), "that happened to a later part of this heterogeneous job"};
  }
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

Outcome by_account(const JobFacts& facts) {
  const StatusFile& account = facts.account;
  if (account.status && !account.stopped) return with_scripts_status(*account.status);
  if (facts.was_cancelled) return {State::cancelled, exit_status::cancelled};
  if (account.outcome) return *account.outcome;
  if (account.stopped) return {State::cancelled, exit_status::cancelled, "it was sent a signal to end, as by a cancel"};
  return {State::unknown, exit_status::failed,
          account.attempts > 0 ? "it started but recorded no end"
                               : "it left no status file; it may have been removed while it waited, as when a job "
                                 "that it depends on fails"};
}

Outcome by_witness(const JobFacts& facts, ScriptWitness witness) {
  if (witness == ScriptWitness::scheduler) {
    if (facts.report) return by_report(*facts.report);
    if (facts.was_cancelled) return {State::cancelled, exit_status::cancelled};
    return {State::unknown, exit_status::failed,
            "the scheduler has no record of it: it was removed while it waited, or has been forgotten"};
  }
  if (!facts.report) return by_account(facts);
  const StatusFile& account = facts.account;
  const bool is_task = witness == ScriptWitness::tasks_wrapper;
  const bool has_ended_by_itself = account.status && !account.stopped;
  if (is_schedulers_doing(facts.report->state) && !(is_task && has_ended_by_itself)) return by_report(*facts.report);
  const bool only_report_explains = !account.status && !is_task && facts.report->state == State::failed;
  return only_report_explains ? by_report(*facts.report) : by_account(facts);
}

}  // namespace

Outcome judge_script(const JobFacts& facts, ScriptWitness witness) {
  if (facts.is_active()) return {facts.report->state};
  Outcome outcome = by_witness(facts, witness);
  Usage& usage = outcome.usage = facts.report ? facts.report->usage : Usage{};
  outcome.is_accounted = usage.cpu_seconds > 0;
  if (usage.elapsed_seconds == 0 && facts.report) usage.elapsed_seconds = facts.report->run_seconds;
  if (usage.elapsed_seconds == 0) usage.elapsed_seconds = std::max(0.0, facts.account.ended - facts.account.started);
  return outcome;
}

}  // namespace launch
