#pragma once

#include "bind/driver_link.hpp"
#include "usage/meter/gpu_meter.hpp"
#include "usage/meter/meter.hpp"
#include "usage/meter/stack_taker.hpp"

namespace launch {

/// The part of a watcher that measures its rank and answers requests for its stack. Nothing that goes wrong in here
/// reaches the rank or its status, and nothing is done in the first half second.
class RankMonitor {
 public:
  RankMonitor(const WatchSetup& setup, const RankIdentity& identity, Allotment allotment, DriverLink& link);

  std::vector<int> fds() const;
  /// Does what is due, and returns the seconds until it is to be called again.
  double poll();
  /// Has the next `poll` report what is measured, since we may be about to be killed.
  void hurry() { next_sample_ = next_report_ = 0; }
  /// Takes in any process that the watcher has waited for.
  void notice(const sys::Ending& ending);
  /// The processes below the watcher that are not the rank's.
  const std::vector<int>& helpers() const { return helpers_; }
  void add_helper(int pid) { helpers_.push_back(pid); }

  /// Once the program has ended: the last lines of its measurements.
  std::string finish(bool has_left_processes);

 private:
  /// Since the rank started, less any time for which it was suspended.
  double run_seconds();
  double work(double now);
  void sample(double now);
  void answer_requests(double now);
  Words lines() const;

  const WatchSetup& setup_;
  int rank_;
  int size_;
  Allotment allotment_;
  DriverLink& link_;
  double began_;
  double wake_by_ = began_;
  double wait_seconds_ = 0;  ///< Ours, for a CPU, when we last looked.
  ProcessFamily family_;
  std::optional<Meter> meter_;
  std::optional<GpuMeter> gpus_;
  std::optional<StackTaker> stack_;
  std::vector<int> helpers_;
  int last_request_ = 0;
  double sampling_seconds_ = 0;  ///< Of our CPU time.
  double next_sample_ = first_seconds;
  double next_report_ = first_seconds;
  double next_request_ = first_seconds;

  static constexpr double first_seconds = 0.5;
};

}  // namespace launch
