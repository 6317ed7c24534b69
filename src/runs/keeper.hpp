#pragma once

#include "launch/sys/process.hpp"

namespace launch {

/// A process between us and a job, which sees to it that none of the job's processes outlives either.
/// It has to be a process: nothing in this one can act on SIGKILL.
class Keeper {
 public:
  Keeper(const Command& command, const sys::Streams& streams);

  /// Sends `signal` to all the job's processes, unless it is 0, and kills what is left after a few seconds.
  void stop(int signal);
  /// Readable once the job and all that it started have ended.
  int done_fd() const { return done_.reader.get(); }
  /// Its status is the command's.
  sys::Ending wait() const { return sys::wait_for(pid_); }

 private:
  sys::Channel orders_;
  sys::Channel done_;
  int pid_;
};

}  // namespace launch
