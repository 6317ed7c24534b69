// The verdict on one step, from its ranks' reports and its starter's status.

#include <fmt/core.h>

#include <csignal>

#include "base/error.hpp"
#include "record/judge.hpp"

namespace launch {

namespace {

RankFailure failure_of(const RankReport& report) {
  return {report.status, std::to_string(report.rank), report.host, report.signal.empty() ? "-" : report.signal};
}

StepResult failed_step(std::string detail) { return {.status = exit_status::failed, .detail = std::move(detail)}; }

/// A user may send the ranks a signal and leave the job running. Then it is the program's to handle.
bool is_users_signal(const Tally& tally, const StepFacts& facts) {
  const bool job_goes_on = facts.verdict && facts.verdict->state == State::running && !facts.verdict->is_ending;
  return tally.interference() == Interference::asked && job_goes_on;
}

/// A starter that a signal from outside ends has a signal's status. With another, it stopped the ranks itself.
bool is_starters_doing(const StepFacts& facts) {
  const bool job_is_ending = facts.verdict && facts.verdict->is_ending;
  return facts.starter_status > 0 && facts.starter_status < exit_status::signal_base && !job_is_ending;
}

std::optional<RankReport> rank_to_blame(const Tally& tally, const StepFacts& facts) {
  if (tally.failure()) return tally.failure();
  const std::optional<RankReport>& stopped = tally.stopped_failure();
  if (is_users_signal(tally, facts) && tally.is_complete()) return stopped;
  if (is_starters_doing(facts) && stopped && stopped->status == facts.starter_status) return stopped;
  return std::nullopt;
}

StepResult with_missing_reports(const Tally& tally, int starter_status) {
  return {.status = starter_status == 0 ? exit_status::failed : starter_status,
          .detail = fmt::format("the starter exited with status {}, and there is no report from rank{} {}; a rank may "
                                "have called MPI_Abort, been killed or never started, or a node may be lost",
                                starter_status, tally.count_missing() == 1 ? "" : "s", tally.missing_ranks())};
}

StepResult without_rank_to_blame(const Tally& tally, const StepFacts& facts) {
  const int status = facts.starter_status;
  if (const auto& killed = tally.out_of_memory(); killed && status != 0) {
    return {.status = exit_status::signal_base + SIGKILL,
            .state = State::out_of_memory,
            .detail = fmt::format("the kernel killed a process of rank {} on {}", killed->rank, killed->host)};
  }
  if (const auto rank = tally.repeated()) {
    return failed_step(
        fmt::format("several processes were each rank {}, so the starter did not make one job of them", *rank));
  }
  if (!tally.is_complete()) return with_missing_reports(tally, status);

  const bool were_ranks_stopped = tally.interference() >= Interference::asked;
  if (were_ranks_stopped && is_starters_doing(facts)) {
    return {
        .status = status,
        .detail = fmt::format("the starter stopped the ranks and exited with status {}; the output says why", status)};
  }
  if (were_ranks_stopped && !is_users_signal(tally, facts)) {
    return {.status = exit_status::cancelled,
            .state = State::cancelled,
            .detail = "a signal from outside stopped its ranks"};
  }
  return {.status = status};
}

StepResult by_reports(const Tally& tally, const StepFacts& facts) {
  if (facts.verdict && is_schedulers_doing(facts.verdict->state)) {
    return {.status = status_for(facts.verdict->state), .state = facts.verdict->state};
  }
  if (const auto& lone = tally.lone_rank()) {
    return failed_step(
        fmt::format("the {} library of rank {} on {} started a world of its own; name the program's MPI "
                    "with --mpi, or give --mpi none if each rank is to work alone",
                    name_of(lone->lone_mpi.family), lone->rank, lone->host));
  }
  const std::optional<RankReport> blamed = rank_to_blame(tally, facts);
  if (!blamed) return without_rank_to_blame(tally, facts);

  StepResult result{.status = blamed->status};
  result.failure = failure_of(*blamed);
  if (tally.out_of_memory()) result.state = State::out_of_memory;
  return result;
}

}  // namespace

StepResult judge_step(const Tally& tally, const StepFacts& facts) {
  StepResult result = by_reports(tally, facts);
  if (result.failure && !facts.has_ranks) result.failure->rank = "-";

  const bool may_never_have_started = facts.starter_status != 0 && !result.failure && !tally.is_complete();
  if (may_never_have_started && !facts.node_binary.empty()) {
    result.detail += fmt::format("; or {} is not a launch of this release, built for the nodes", facts.node_binary);
  }
  if (result.status == 0 && !facts.lost_output.empty()) {
    return {.status = exit_status::failed, .detail = "its output could not be written: " + facts.lost_output};
  }
  return result;
}

}  // namespace launch
