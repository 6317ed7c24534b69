// The verdict on a run, from its own account and its scheduler's.

#include "record/judge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"

namespace launch {
namespace {

/// What to say of a state in which something other than the program ended the job.
std::string advice_on(State state, const StatusFile& file) {
  switch (state) {
    case State::time_limit:
      return time_limit_advice(file.silent_seconds);
    case State::out_of_memory:
      return "ask for more with --mem, or run fewer ranks per node";
    case State::preempted:
      return "--requeue would run it again";
    case State::not_started:
      return "a job that it depends on did not succeed";
    default:
      return "";
  }
}

std::string sentences(Words parts) {
  std::erase(parts, "");
  return join(parts, "; ");
}

std::string cause_of(const StepResult& step) {
  if (!step.failure)
    return step.detail.empty() && step.state == State::failed
               ? fmt::format("the starter exited with status {}", step.status)
               : step.detail;
  const RankFailure& failure = *step.failure;
  return fmt::format(
      "{} on {} {}", failure.rank == "-" ? "the program" : "rank " + failure.rank, failure.host,
      failure.signal == "-" ? fmt::format("exited with status {}", failure.status) : "was killed by " + failure.signal);
}

const StepResult* first_failed(const StatusFile& file) {
  const auto failed =
      std::find_if(file.steps.begin(), file.steps.end(), [](const StepResult& step) { return step.status != 0; });
  return failed == file.steps.end() ? nullptr : &*failed;
}

State state_before_requeue(const StatusFile& file) {
  if (file.warned) return State::time_limit;
  const StepResult* failed = first_failed(file);
  return failed != nullptr && !file.bad_nodes.empty() ? failed->state : State::preempted;
}

/// What the job's own account comes to. It has reached its end.
Outcome own_outcome(const StatusFile& file) {
  const int status = file.status.value_or(exit_status::failed);
  const StepResult* failed = first_failed(file);
  if (file.outcome) return *file.outcome;
  if (file.out_of_attempts)
    return {State::failed, status,
            fmt::format("it was interrupted in each of its {}", count_of(file.attempts - 1, "attempt"))};
  if (file.setup_status)
    return {State::failed, status,
            fmt::format("the set-up ended with status {}, before the program started", *file.setup_status)};
  if (file.requeued) return {state_before_requeue(file), status, "it could not be put back in the queue"};
  if (file.was_last) {
    return {State::time_limit, exit_status::time_limit,
            "it was told to stop near the time limit of its last attempt, and may be unfinished; raise --time, or give "
            "--requeue with more "
            "--attempts"};
  }
  const std::string warned = file.warned ? "after the signal that its time was running out" : "";
  if (status == 0) return {State::succeeded, 0, warned};
  if (failed == nullptr) return {State::failed, status, fmt::format("the job script exited with status {}", status)};
  return {failed->state, status,
          sentences({cause_of(*failed) + (warned.empty() ? "" : ", " + warned), advice_on(failed->state, file)})};
}

Outcome schedulers_outcome(const StatusFile& file, const JobReport& report) {
  Outcome outcome{report.state, status_for(report.state), advice_on(report.state, file)};
  if (report.state == State::cancelled && file.attempts == 0) outcome.detail = "before it started";
  if (report.state == State::not_started && !report.reason.empty()) outcome.detail = report.reason;
  if (report.state == State::node_lost) outcome.detail = "the scheduler reports " + report.state_name;
  if (const StepResult* failed = first_failed(file);
      report.state == State::out_of_memory && failed != nullptr && file.status > 0 && !file.requeued) {
    outcome = {report.state, *file.status, sentences({cause_of(*failed), outcome.detail})};
  }
  return outcome;
}

Outcome without_report(const StatusFile& file) {
  if (file.status) return own_outcome(file);
  const char* known = "it left no status file";
  if (file.attempts > 0) known = "it started but recorded no end";
  if (file.stopped) known = "it was stopped by a signal";
  return {State::unknown, exit_status::failed, fmt::format("{}, and nothing else knows of it", known)};
}

/// Without the job's account, its status may be the scheduler's own, as when it could not open the output file.
Outcome unexplained_failure(const StatusFile& file, const JobReport& report) {
  std::string detail = "the scheduler reports " + report.state_name;
  if (!report.reason.empty()) detail += fmt::format(" ({})", report.reason);
  if (report.status) detail += fmt::format(" with status {}", *report.status);
  const int status = report.status.value_or(0);
  const bool could_not_exec = status == exit_status::not_executable || status == exit_status::not_found;
  if (file.status) {
    detail += ", though the program succeeded";
  } else if (file.attempts == 0 && could_not_exec) {
    detail += ", and launch could not start on the node; --node-binary names one that is built for it";
  } else {
    detail += ", and the job recorded no end; it was killed, or its disk is full";
  }
  return {State::failed, exit_status::failed, detail};
}

Outcome combined(const StatusFile& file, const std::optional<JobReport>& report) {
  if (file.has_lost_driver) {
    return {State::node_lost, exit_status::failed,
            "its first node ran the driver, so the run was lost with it; --requeue would start such a run again"};
  }
  if (!report) return without_report(file);
  if (is_schedulers_doing(report->state)) return schedulers_outcome(file, *report);
  if (file.status && (*file.status != 0 || report->state == State::succeeded)) return own_outcome(file);
  if (file.stopped && !file.status) return {State::cancelled, exit_status::cancelled, "it was sent a signal to end"};
  if (report->state != State::succeeded) return unexplained_failure(file, *report);
  return {State::unknown, exit_status::failed,
          "the scheduler reports success, but the job's own status file never came"};
}

/// The watchers miss what a script starts with srun. A small difference is only the set-up and the starter.
bool has_seen_more(const Usage& accounting, const Usage& measured) {
  if (measured.cpu_seconds == 0) return accounting.cpu_seconds > 0;
  return accounting.cpu_seconds > 1.1 * measured.cpu_seconds + 1;
}

/// `accounting` is the scheduler's, which is of the last attempt alone.
void set_figures(Outcome& outcome, const StatusFile& file, const Usage& accounting) {
  Usage last = file.used;
  // Nothing tells how long a step has run that recorded no end.
  if (file.running && !file.status) last.elapsed_seconds = 0;
  if (!file.status || last.elapsed_seconds == 0)
    last.elapsed_seconds = std::max(last.elapsed_seconds, accounting.elapsed_seconds);
  outcome.is_accounted = has_seen_more(accounting, last);
  if (outcome.is_accounted) last.cpu_seconds = accounting.cpu_seconds;
  if (last.peak_memory_kib == 0 || (outcome.is_accounted && file.used.cpu_seconds > 0))
    last.peak_memory_kib = std::max(last.peak_memory_kib, accounting.peak_memory_kib);

  outcome.usage = file.used_earlier;
  add_usage(outcome.usage, last);
  const bool lacks_earlier_cpu_time = file.used_earlier.elapsed_seconds > 0 && file.used_earlier.cpu_seconds == 0;
  if (lacks_earlier_cpu_time || (file.lacks_cpu_time && !outcome.is_accounted)) outcome.usage.cpu_seconds = 0;
  outcome.remote_cpu_seconds = file.remote_cpu_seconds;
}

void add_figures(Outcome& total, const Outcome& more) {
  add_usage(total.usage, more.usage);
  total.remote_cpu_seconds += more.remote_cpu_seconds;
  total.is_accounted = total.is_accounted || more.is_accounted;
  for (const BadNode& node : more.bad_nodes) add_bad_node(total.bad_nodes, node);
}

}  // namespace

Outcome judge(const StatusFile& file, const std::optional<JobReport>& report) {
  Outcome outcome = combined(file, report);
  set_figures(outcome, file, report ? report->usage : Usage{});
  outcome.bad_nodes = file.bad_nodes;
  if (const int attempt = file.attempts + file.restarts; attempt > 1 && !file.out_of_attempts) {
    outcome.detail = fmt::format("in attempt {}{}{}", attempt, outcome.detail.empty() ? "" : ", ", outcome.detail);
  }
  return outcome;
}

bool JobFacts::is_settled() const {
  if (!report || is_active()) return false;
  return account.status || account.stopped || is_schedulers_doing(report->state);
}

Outcome judge_so_far(const JobFacts& facts) {
  const StatusFile& account = facts.account;
  if (facts.is_active()) {
    const bool has_started = account.attempts > 0 && !account.requeued && !facts.may_run_again;
    return {facts.report->state == State::running || has_started ? State::running : State::pending};
  }
  const bool is_gone_without_end = !facts.report && !account.status && facts.scheduler_answered;
  if (is_gone_without_end && facts.was_cancelled) return judge(account, JobReport{.state = State::cancelled});
  return judge(account, facts.report);
}

Outcome judge_interactive(const InteractiveFacts& facts) {
  Outcome own = judge(facts.account, facts.verdict);
  const auto instead = [&](const Outcome& other) {
    return Outcome{other.state, other.status, other.detail, own.usage, 0, false, own.bad_nodes};
  };
  if (facts.stopped) return instead(*facts.stopped);
  if (!own.is_known() && facts.account.attempts == 0 && facts.status != 0) {
    return instead({State::not_started, exit_status::failed,
                    fmt::format("{} exited with status {}", facts.command, facts.status)});
  }
  if (!own.is_known() && facts.account.stopped) {
    return instead({State::cancelled, exit_status::cancelled, "its driver was sent a signal"});
  }
  if (facts.lost_output.empty()) return own;
  return spoiled(own, {State::failed, exit_status::failed, "the program succeeded, but " + facts.lost_output});
}

Outcome judge_child(const StatusFile& file, int status) {
  Outcome outcome = judge(file, std::nullopt);
  if (outcome.status == status) return outcome;
  return {State::failed, status == 0 ? exit_status::failed : status, "its status file is incomplete"};
}

Outcome spoiled(Outcome outcome, const Outcome& fault) {
  if (outcome.status != 0) return outcome;
  outcome.state = fault.state;
  outcome.status = fault.status;
  outcome.detail = fault.detail;
  return outcome;
}

void fold_task(std::vector<TaskGroup>& groups, int task, const Outcome& outcome) {
  const auto alike = std::find_if(groups.begin(), groups.end(), [&](const TaskGroup& group) {
    return group.outcome.state == outcome.state && group.outcome.status == outcome.status;
  });
  if (alike == groups.end()) {
    groups.push_back({outcome, {task}});
    return;
  }
  alike->tasks.push_back(task);
  add_figures(alike->outcome, outcome);
}

std::map<int, Outcome> unfold_tasks(const std::vector<TaskGroup>& groups) {
  std::map<int, Outcome> outcomes;
  for (const auto& [outcome, tasks] : groups) {
    for (const int task : tasks)
      outcomes[task] = task == tasks.front() ? outcome : Outcome{outcome.state, outcome.status, outcome.detail};
  }
  return outcomes;
}

Outcome judge_array(const std::vector<TaskGroup>& groups) {
  Outcome whole{State::succeeded};
  std::vector<int> to_repeat;
  int total = 0;
  for (const auto& [outcome, tasks] : groups) {
    total += size_of(tasks);
    add_figures(whole, outcome);
    if (outcome.status == 0) continue;
    if (to_repeat.empty()) {
      whole.state = outcome.state;
      whole.status = outcome.status;
      whole.detail = fmt::format("task {}{}{}", tasks.front(), outcome.detail.empty() ? "" : ": ", outcome.detail);
    }
    to_repeat.insert(to_repeat.end(), tasks.begin(), tasks.end());
  }
  std::sort(to_repeat.begin(), to_repeat.end());
  whole.detail +=
      to_repeat.empty()
          ? fmt::format("all {}", count_of(total, "task"))
          : fmt::format("; {} of {} did not succeed, and --array {} repeats just those, as does launch rerun --failed",
                        to_repeat.size(), count_of(total, "task"), TaskArray::of(to_repeat).to_string());
  return whole;
}

}  // namespace launch
