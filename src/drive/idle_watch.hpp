#pragma once

#include <functional>

#include "drive/step_files.hpp"
#include "usage/silence.hpp"

namespace launch {

/// For --idle-limit: notices that a job has been silent for too long, and gets its stacks.
class IdleWatch {
 public:
  /// A `limit_seconds` of 0 is none.
  IdleWatch(int limit_seconds, std::string directory, std::function<std::optional<RunningStep>()> running_step)
      : limit_seconds_(limit_seconds), directory_(std::move(directory)), running_step_(std::move(running_step)) {}

  /// Once the job is to be ended: what to add to its output first.
  std::optional<std::string> poll(double silent_seconds);
  Outcome outcome() const;

 private:
  int limit_seconds_;
  std::string directory_;
  std::function<std::optional<RunningStep>()> running_step_;
  std::optional<StackRequest> request_;
};

}  // namespace launch
