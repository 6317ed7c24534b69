#pragma once

#include <set>

#include "sys/process.hpp"

namespace launch::sys {

/// An idle child process, which shows whether a signal that we got has also reached the processes below us.
///
/// Slurm with proctrack/cgroup signals only the first process of each task, unless the site has set
/// SignalChildrenProcesses. Other settings and schedulers signal every process. A program must get each signal once: it
/// may save its work on the first, and quit on a second.
class SignalWitness {
 public:
  /// Make it before the program starts, while a SignalQueue holds `job_signals`.
  SignalWitness();
  ~SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  int pid() const { return pid_; }
  /// Whether the signal has missed it, after a moment's wait. The next signal of that number is judged afresh.
  bool has_missed(int signal);
  /// For a signal that we have had too, and do not ask about.
  void forget(int signal);

 private:
  bool is_pending(int signal) const;

  Channel orders_;    ///< Each byte is the number of a signal to forget.
  Channel receipts_;  ///< A byte for each that it has forgotten.
  int pid_;
  /// Signals that came to us again before the witness had forgotten the first. It may have had the two as one.
  std::set<int> repeated_;
};

}  // namespace launch::sys
