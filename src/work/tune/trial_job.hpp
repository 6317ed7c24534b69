#pragma once

#include "drive/observer.hpp"
#include "model/job.hpp"

namespace launch {

struct TrialEnding {
  Outcome outcome;
  double seconds = 0;    ///< The step's.
  bool ran_out = false;  ///< We ended it.
  bool is_over = false;  ///< The job around it is ending, so the outcome says nothing of the program.
};

/// Runs a job for at most that long, and leaves just its own output in its out.txt.
TrialEnding run_trial_job(const Composition& composition, double most_seconds, sys::SignalQueue& signals);

}  // namespace launch
