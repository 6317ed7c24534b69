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
  bool requeue = false;  ///< After `checkpoint`, preemption or a lost node.
  std::string until;     ///< A file: the job also runs again until it exists.
  int most_attempts = 5;
  CheckpointSignal checkpoint;

  bool runs_again() const { return requeue || !until.empty(); }
  /// 0 for a job that does not run again.
  int attempts() const { return runs_again() ? most_attempts : 0; }
  /// The setting that has asked for more attempts.
  const char* setting() const { return requeue ? "requeue" : "until"; }
};

}  // namespace launch
