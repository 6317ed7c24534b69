#include "work/tune/trial_job.hpp"

#include <fmt/core.h>

#include "drive/drive.hpp"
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

TrialEnding run_trial_job(const Composition& composition, double most_seconds, sys::SignalQueue& signals) {
  const std::string& directory = composition.job.run_directory;
  sys::make_directories(directory);
  for (const char* name : {"status", "out.txt", "streams"}) sys::remove_file(fmt::format("{}/{}", directory, name));
  for (const auto& [name, content] : composition.files) {
    if (name != job_file_name) sys::write_atomically(fmt::format("{}/{}", directory, name), content, 0600);
  }
  TrialEnding ending;
  const double began = sys::steady_seconds();
  const RunObserver observer{
      .warn = [](const std::string& /*text*/) {},
      .has_seen_enough = [&] { return ending.ran_out = sys::steady_seconds() > began + most_seconds; }};
  ending.outcome = drive_job(composition.job, "", signals, observer, 0);
  const State state = ending.outcome.state;
  ending.ran_out = ending.ran_out && state == State::cancelled && contains(ending.outcome.detail, "deadline");
  const std::vector<StepResult> steps = read_status_file(directory).steps;
  ending.seconds = ending.ran_out  ? most_seconds
                   : steps.empty() ? sys::steady_seconds() - began
                                   : steps.front().seconds;
  const bool was_ended =
      state == State::cancelled || state == State::time_limit || state == State::preempted || state == State::node_lost;
  ending.is_over =
      !ending.ran_out && (was_ended || (ending.outcome.status > exit_status::signal_base && is_told_to_stop(signals)));
  return ending;
}

}  // namespace launch
