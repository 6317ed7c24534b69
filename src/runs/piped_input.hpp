#pragma once

#include <string>

namespace launch {

/// Gives a job a copy of the pipe on our standard input, and leaves the pipe as it is: it may feed a loop around us.
class PipedInput {
 public:
  explicit PipedInput(std::string run_directory) : run_directory_(std::move(run_directory)) {}

  /// Waits up to `seconds` for the pipe's end, and copies what has come, if that is news.
  void update(double seconds = 0);

  /// Whether the job has only a part of some data.
  bool lacks_rest() const { return !is_whole_ && copied_bytes_ > 0; }

 private:
  std::string run_directory_;
  int copied_bytes_ = -1;
  bool is_whole_ = false;
};

}  // namespace launch
