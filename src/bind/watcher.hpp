#pragma once

#include <string>

#include "launch/model/rank_setup.hpp"
#include "launch/sys/process.hpp"
#include "launch/sys/signals.hpp"

namespace launch {

/// Stays beside a rank's program, and records a failure that is the job's first. It passes no signal on: starters
/// signal every process of a rank, so the program would get each one twice.
class Watcher {
 public:
  /// Make it before the program starts, so that no signal is missed.
  Watcher(const WatchSetup& setup, std::string rank, bool under_hydra);

  /// Waits for the child `pid`, sending it the signals that fall due, and ends as it does.
  int watch(int pid);
  /// Returns the status to exit with, or dies by the same signal.
  int end_as(const sys::Ending& ending);

 private:
  void record(const sys::Ending& ending) const;

  const WatchSetup& setup_;
  std::string rank_;
  bool under_hydra_;
  sys::SignalQueue signals_;
  bool told_to_stop_ = false;
};

}  // namespace launch
