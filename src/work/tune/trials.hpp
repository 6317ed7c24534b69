#pragma once

#include "drive/observer.hpp"
#include "work/tune/candidates.hpp"

namespace launch {

/// All that the program of a tuning job is told.
struct TrialsSetup {
  JobRequest request;  ///< The user's, with the tokens of --grid still in it.
  Machine machine;
  TuneRequest tune;
  Tuning tuning;  ///< Without candidates or trials.
  std::string run_directory;
};

/// Makes the candidates for the nodes that we have, tries them one at a time, and keeps the tuning file. Returns 0, or
/// the status for a stop from outside. Throws Error where no candidate worked or the budget was too small.
int run_trials(TrialsSetup setup, const RunObserver& observer);

}  // namespace launch
