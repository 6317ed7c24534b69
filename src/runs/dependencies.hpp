#pragma once

#include "runs/run.hpp"

/// --after and --after-any.
namespace launch {

/// What a job has to wait for: for a batch job the ids of jobs, and for any other the directories of runs.
struct Dependencies {
  Words after, after_any;
  Words
      checked;  ///< The directories of runs among `after_any` that must succeed all the same, which the driver checks.
  Words snapshots;                 ///< Of the runs that it waits for, or that have ended.
  std::optional<Outcome> blocked;  ///< The job's outcome, if it must never start.
};

/// `scheduler` is the one that will hold the job back, if any. A job that has ended is judged here: Slurm takes one
/// that it has forgotten to have succeeded.
/// Without `has_driver`, nothing is left for a driver to check.
Dependencies resolve_dependencies(const JobRequest& request, const Scheduler* scheduler, const RunIndex& index,
                                  bool has_driver = true);

/// Waits for the runs of a job that no scheduler holds back for us. Returns its outcome, if it must never start.
std::optional<Outcome> await_dependencies(const Dependencies& dependencies, const RunIndex& index,
                                          int file_wait_seconds, sys::SignalQueue& signals, RunObserver observer);

}  // namespace launch
