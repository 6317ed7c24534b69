#pragma once

#include <functional>

#include "sys/children.hpp"

namespace launch {

/// A process between us and a job, which sees to it that none of the job's processes outlives either.
/// It has to be a process: nothing in this one can act on SIGKILL.
class Keeper {
 public:
  /// `job` runs in a new process, and returns its status.
  /// With `may_leave_group` it can get a process group of its own. A scheduler's signal to our group would then miss
  /// it.
  Keeper(const std::function<int()>& job, const sys::Streams& streams, bool may_leave_group);

  /// Sends `signal` to all the job's processes, unless it is 0, and kills what is left after a few seconds.
  void stop(int signal);
  /// Sends SIGTERM to the job's first process alone, and leaves the rest to the scheduler that is ending them.
  void ask_to_stop();
  /// Whether the terminal's signals miss the job, because it has a process group of its own.
  bool has_own_group() const { return has_own_group_; }
  /// Readable once the job and all that it started have ended.
  int done_fd() const { return done_.reader.get(); }
  /// Its status is the job's. If the keeper was killed, we end the job in its place.
  sys::Ending wait();

 private:
  /// The keeper's own process.
  int keep(const std::function<int()>& job, const sys::Streams& streams);
  void order(char what);

  bool has_own_group_;
  sys::Channel orders_;
  sys::Channel done_;
  sys::Children children_{sys::Children::Reach::children};
  int pid_ = 0;
};

}  // namespace launch
