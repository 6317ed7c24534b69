#pragma once

#include <string>

#include "adapters/starter/starter.hpp"
#include "model/job.hpp"

namespace launch {

/// A copy of the wrapper's binary in each node's /tmp. It spares the shared file system thousands of ranks that all
/// read one file. The job goes on without it if need be.
class BinaryBroadcast {
 public:
  explicit BinaryBroadcast(const Job& job) : job_(job) {}

  /// Whether every node has the copy, after sending it if the job is to have one.
  bool send(const Starter& starter);
  const std::string& path() const { return path_; }
  /// Watchers that were stopped have removed their nodes' copies.
  void forget() { is_whole_ = false; }

  void remove_everywhere() const;
  /// For a job that is being ended, and can start no further step.
  void remove_here();

 private:
  const Job& job_;
  std::string path_;
  bool is_whole_ = false;
  Command removal_;
};

}  // namespace launch
