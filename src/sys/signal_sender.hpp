#pragma once

#include <vector>

namespace launch::sys {

/// The daemon that has started a rank, and that may signal the rank's processes one after another.
///
/// With proctrack/linuxproc, slurmstepd signals children before their parents. On a busy node a program can act on its
/// signal and exit with 0 before ours is sent, and would look as if it had finished. slurmstepd serves each request in
/// a new thread, which does not sleep until it has signalled them all. So such a thread shows that a signal may be
/// coming.
class SignalSender {
 public:
  /// Make it before the program starts.
  explicit SignalSender(int pid);

  /// Call it when a program has ended. Once it returns, a signal that the program got from the daemon has reached us
  /// too. Does nothing where /proc hides the daemon.
  void await_signals();

 private:
  std::vector<int> threads() const;
  bool is_running(int thread) const;

  int pid_;
  std::vector<int> lasting_threads_;  ///< Those that were there before the program, or that never sleep.
};

}  // namespace launch::sys
