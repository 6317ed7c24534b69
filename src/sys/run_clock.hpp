#pragma once

#include "sys/signals.hpp"

namespace launch::sys {

/// The time since the epoch, less what this process has spent suspended. Schedulers do not count that against a limit.
class RunClock {
 public:
  /// The longest that its owner may wait between two calls of `now`.
  static constexpr double tick_seconds = 0.5;

  /// Give it each signal before the next call of `now`.
  void notice(const Signal& signal);
  double now();
  double suspended_seconds() const { return suspended_seconds_; }

 private:
  double last_seen_ = 0;
  double suspended_seconds_ = 0;
};

}  // namespace launch::sys
