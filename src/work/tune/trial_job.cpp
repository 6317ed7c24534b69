#include "work/tune/trial_job.hpp"

#include <fmt/core.h>

#include "drive/run_files.hpp"
#include "model/job_file.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

/// A scheduler may signal the ranks a moment before it signals us.
bool is_told_to_stop(sys::SignalQueue& signals) {
  for (const double end = sys::steady_seconds() + 1; sys::steady_seconds() < end;) {
    if (const auto signal = signals.next(0.1); signal && signal->asks_to_stop()) return true;
  }
  return false;
}

}  // namespace

JobTurn prepare_trial(const Composition& composition, double most_seconds) {
  const std::string& directory = composition.job.run_directory;
  sys::make_directories(directory);
  for (const char* name : {"status", "out.txt", "streams"}) sys::remove_file(fmt::format("{}/{}", directory, name));
  for (const auto& [name, content] : composition.files) {
    if (name != job_file_name) sys::write_atomically(fmt::format("{}/{}", directory, name), content, 0600);
  }
  return {.job = &composition.job, .shows_output = false, .most_seconds = most_seconds};
}

TrialEnding ending_of(const JobTurn& turn, const JobEnd& end, double began, sys::SignalQueue& signals) {
  if (end.ran_out) return {.outcome = end.outcome, .seconds = turn.most_seconds, .ran_out = true};
  TrialEnding ending{end.outcome};
  const std::vector<StepResult> steps = read_status_file(turn.job->run_directory).steps;
  ending.seconds = steps.empty() ? sys::steady_seconds() - began : steps.front().seconds;

  const State state = end.outcome.state;
  const bool was_ended =
      state == State::cancelled || state == State::time_limit || state == State::preempted || state == State::node_lost;
  ending.is_over = was_ended || (end.outcome.status > exit_status::signal_base && is_told_to_stop(signals));
  return ending;
}

}  // namespace launch
