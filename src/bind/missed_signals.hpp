#pragma once

#include <functional>
#include <optional>
#include <set>

#include "sys/signal_witness.hpp"
#include "sys/signals.hpp"

namespace launch {

/// Passes on to a rank's program, or to a farm's task, the signals that its scheduler has sent to us alone.
class MissedSignals {
 public:
  /// Call it before the program starts, if our parent is a scheduler's daemon. Without it, only signals that
  /// were passed on to us are known to have missed the program.
  void start_witness() { witness_.emplace(); }
  void end_witness() { witness_.reset(); }
  std::optional<int> witness_pid() const { return witness_ ? std::optional(witness_->pid()) : std::nullopt; }

  /// For each signal that we get while `program` runs.
  void pass_on(const sys::Signal& signal, int program);
  /// Call it when the program has ended. If that was a shell which died of a signal to stop, this waits for the
  /// processes below it that handle the signal. `pause` sleeps for up to that many seconds.
  void await_savers(const std::function<void(double)>& pause) const;

 private:
  bool has_missed_program(const sys::Signal& signal);
  bool is_repeated_stop(const sys::Signal& signal) const;

  std::optional<sys::SignalWitness> witness_;
  std::set<int> savers_;
  int stop_signal_ = 0;    ///< The last that we have passed on...
  double stopped_at_ = 0;  ///< ...and when.
};

}  // namespace launch
