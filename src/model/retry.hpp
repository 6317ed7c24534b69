#pragma once

#include <string>

namespace launch {

/// A signal for every rank, some time before the time limit.
struct CheckpointSignal {
  std::string signal;  ///< Without "SIG"; empty for none.
  int lead_seconds = 0;
};

/// When a job runs again. record/retry_policy.hpp decides by it.
struct Retry {
  int attempts = 0;   ///< The most that it gets, after `checkpoint`, preemption or a lost node. 0 where it runs once.
  std::string until;  ///< A file: the job also runs again until it exists.
  CheckpointSignal checkpoint;

  bool runs_again() const { return attempts > 0; }
};

}  // namespace launch
