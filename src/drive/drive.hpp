#pragma once

#include <string>

#include "drive/observer.hpp"
#include "model/job.hpp"

/// The driver. One process keeps a job's output and status file. Below it, after the set-up, another runs the steps;
/// so nothing that the set-up does to its shell can change what is recorded.
namespace launch {

/// Drives a job, or one task of it, from this process. One that no scheduler holds runs as many times as it asks to.
/// Whatever becomes of this process, none of the job's is left behind.
/// With a `group` it runs beside others in that seat, and its output only goes to its log.
Outcome drive_job(const Job& job, const std::string& task, sys::SignalQueue& signals, const RunObserver& observer,
                  std::optional<int> group = {});

/// How the step of a farm's task ended.
struct WorldEnding {
  int status = 0;
  bool was_stopped = false;  ///< From outside.
  bool was_warned = false;   ///< Its ranks got a signal that may have asked them to save their work.
};

/// Runs that step in this process, in the seat `group`. Says on standard error why it failed, if it did.
WorldEnding drive_world(const Job& job, int group, std::int64_t deadline);

/// Runs `submit`, which has a scheduler start the job's driver on our terminal, and waits for its outcome.
Outcome attend_job(const Job& job, const Command& submit, sys::SignalQueue& signals, const RunObserver& observer);

/// `launch drive DIRECTORY [ATTEMPT]`, which job.sh calls: with the second word once its set-up has run.
int drive_directory(const std::string& run_directory, const std::string& attempt, const RunObserver& observer);

}  // namespace launch
