#include "launch/record/outcome.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/base/error.hpp"
#include "launch/base/units.hpp"

namespace launch {
namespace {

/// What the job's own account comes to. It has reached its end.
Outcome own_outcome(const StatusFile& file) {
  const int status = file.status.value_or(exit_status::failed);
  if (file.out_of_attempts)
    return {State::failed, status,
            fmt::format("it was interrupted in each of its {}", count_of(file.attempts - 1, "attempt"))};
  if (file.setup_status)
    return {State::failed, status,
            fmt::format("the set-up ended with status {}, before the program started", *file.setup_status)};
  if (file.requeued) return {State::time_limit, status, "it could not be put back in the queue"};
  const std::string warned = file.warned ? "after the signal that its time was running out" : "";
  if (file.was_last) {
    return {State::time_limit, exit_status::time_limit,
            "it was warned with no attempt left, so it may have saved and not finished"};
  }
  if (status == 0) return {State::succeeded, 0, warned};
  const auto failed =
      std::find_if(file.steps.begin(), file.steps.end(), [](const StepResult& step) { return step.status != 0; });
  std::string detail =
      fmt::format("{} exited with status {}", failed == file.steps.end() ? "the job script" : "the starter", status);
  if (failed != file.steps.end() && failed->failure) {
    const RankFailure& failure = *failed->failure;
    detail = fmt::format("{} on {} {}", failure.rank == "-" ? "the program" : "rank " + failure.rank, failure.host,
                         failure.signal == "-" ? fmt::format("exited with status {}", failure.status)
                                               : "was killed by " + failure.signal);
  }
  return {State::failed, status, warned.empty() ? detail : detail + ", " + warned};
}

Outcome combined(const StatusFile& file, const std::optional<JobReport>& report) {
  if (!report) {
    if (file.status) return own_outcome(file);
    return {State::unknown, exit_status::failed,
            file.stopped        ? "it was stopped by a signal, and nothing else knows of it"
            : file.attempts > 0 ? "it started but recorded no end, and nothing else knows of it"
                                : "it left no status file, and nothing else knows of it"};
  }
  const bool failed_by_itself = file.status.value_or(0) != 0 && !file.requeued;
  switch (report->state) {
    case State::cancelled:
      return {State::cancelled, exit_status::cancelled, file.attempts > 0 ? "" : "before it started"};
    case State::time_limit:
      return {State::time_limit, exit_status::time_limit, "ask for more with --time"};
    case State::out_of_memory:
      return {State::out_of_memory, failed_by_itself ? *file.status : exit_status::signal_base + 9,
              (failed_by_itself ? own_outcome(file).detail + "; " : "") +
                  "ask for more with --mem, or run fewer ranks per node"};
    case State::node_lost:
      return {State::node_lost, exit_status::failed, "the scheduler reports " + report->state_name};
    case State::preempted:
      return {State::preempted, exit_status::failed, "--requeue would run it again"};
    case State::not_started:
      return {State::not_started, exit_status::failed, "a job that it depends on did not succeed"};
    default:
      break;
  }
  if (failed_by_itself || (file.status && report->state == State::succeeded)) return own_outcome(file);
  if (report->state == State::succeeded) {
    return {State::unknown, exit_status::failed,
            "the scheduler reports success, but the job's own status file never came"};
  }
  // Without the script's account, its status may be the scheduler's own, as when it could not open the output file.
  return {State::failed, exit_status::failed,
          fmt::format("the scheduler reports {}{}{}, {}", report->state_name,
                      report->reason.empty() ? "" : " (" + report->reason + ")",
                      report->status ? fmt::format(" with status {}", *report->status) : "",
                      file.status ? "though the program succeeded" : "and the job recorded no end")};
}

}  // namespace

StatusFile parse_status_file(std::string_view text) {
  StatusFile file;
  std::optional<RankFailure> failure;
  for (const auto& line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    Words words = split_on_space(line);
    words.resize(6);
    const auto status = [&](int i) {
      return decimal(words[i]).value_or(256) < 256 ? std::optional(static_cast<int>(*decimal(words[i]))) : std::nullopt;
    };
    // bash writes the time with the locale's decimal mark, and BusyBox's date knows no %N.
    const auto time = [&](int i) {
      return fraction(replace_all(split_once(words[i], '%').first, ",", ".")).value_or(0);
    };
    if (words[0] == "start") {
      file = {.attempts = file.attempts + 1, .started = time(1), .job_id = words[3]};
    } else if (words[0] == "failed" && status(2)) {
      failure = {*status(2), words[3], words[4], words[5]};
    } else if (words[0] == "step" && status(2)) {
      file.steps.push_back({size_of(file.steps), *status(2), time(4) - time(3), std::exchange(failure, std::nullopt)});
    } else if (words[0] == "end" && status(1)) {
      file.status = status(1);
      file.ended = time(2);
      file.output_bytes = decimal(words[3]).value_or(0);
    } else if (words[0] == "setup") {
      file.setup_status = status(1);
    }
    file.warned = file.warned || words[0] == "warned";
    file.was_last = file.was_last || words[0] == "last";
    file.stopped = file.stopped || words[0] == "stopped";
    file.requeued = file.requeued || words[0] == "requeue";
    file.out_of_attempts = file.out_of_attempts || words[0] == "exhausted";
  }
  return file;
}

Outcome judge(const StatusFile& file, const std::optional<JobReport>& report) {
  Outcome outcome = combined(file, report);
  if (report) outcome.usage = report->usage;
  if (file.ended > file.started && file.started > 0) outcome.usage.elapsed_seconds = file.ended - file.started;
  if (file.attempts > 1 && !file.out_of_attempts) {
    outcome.detail =
        fmt::format("in attempt {}{}{}", file.attempts, outcome.detail.empty() ? "" : ", ", outcome.detail);
  }
  return outcome;
}

bool leaves_status_file(State state) { return state == State::succeeded || state == State::failed; }

void fold_task(std::vector<TaskGroup>& groups, int task, const Outcome& outcome) {
  const auto alike = std::find_if(groups.begin(), groups.end(), [&](const TaskGroup& group) {
    return group.outcome.state == outcome.state && group.outcome.status == outcome.status;
  });
  if (alike == groups.end()) {
    groups.push_back({outcome, {task}});
    return;
  }
  alike->tasks.push_back(task);
  Usage& usage = alike->outcome.usage;
  usage.elapsed_seconds += outcome.usage.elapsed_seconds;
  usage.cpu_seconds += outcome.usage.cpu_seconds;
  usage.peak_memory_kib = std::max(usage.peak_memory_kib, outcome.usage.peak_memory_kib);
}

Outcome judge_array(const std::vector<TaskGroup>& groups) {
  Outcome whole{State::succeeded};
  std::vector<int> to_repeat;
  int total = 0;
  for (const auto& [outcome, tasks] : groups) {
    total += size_of(tasks);
    whole.usage.elapsed_seconds += outcome.usage.elapsed_seconds;
    whole.usage.cpu_seconds += outcome.usage.cpu_seconds;
    whole.usage.peak_memory_kib = std::max(whole.usage.peak_memory_kib, outcome.usage.peak_memory_kib);
    if (outcome.status == 0) continue;
    if (to_repeat.empty()) {
      whole.state = outcome.state;
      whole.status = outcome.status;
      whole.detail = fmt::format("task {}{}{}", tasks.front(), outcome.detail.empty() ? "" : ": ", outcome.detail);
    }
    to_repeat.insert(to_repeat.end(), tasks.begin(), tasks.end());
  }
  std::sort(to_repeat.begin(), to_repeat.end());
  whole.detail += to_repeat.empty()
                      ? fmt::format("all {}", count_of(total, "task"))
                      : fmt::format("; {} of {} did not succeed, and --array {} repeats just those", to_repeat.size(),
                                    count_of(total, "task"), TaskArray::of(to_repeat).to_string());
  return whole;
}

}  // namespace launch
