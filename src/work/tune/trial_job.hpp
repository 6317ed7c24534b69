#pragma once

#include "drive/jobs.hpp"

namespace launch {

struct TrialEnding {
  Outcome outcome;
  double seconds = 0;    ///< The step's.
  bool ran_out = false;  ///< We ended it.
  bool is_over = false;  ///< The job around it is ending, so the outcome says nothing of the program.
};

/// Readies a job's directory, so that its out.txt will have just the output of this turn.
JobTurn prepare_trial(const Composition& composition, double most_seconds);

/// `began` is when the turn was handed out, on the steady clock.
TrialEnding ending_of(const JobTurn& turn, const JobEnd& end, double began, sys::SignalQueue& signals);

}  // namespace launch
