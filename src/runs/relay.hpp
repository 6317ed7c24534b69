#pragma once

#include <array>
#include <functional>

#include "launch/runs/run.hpp"

namespace launch {

/// Passes a job's output to its observer, without letting a stalled reader block us for good.
class Relay {
 public:
  Relay(const RunObserver& observer, std::function<bool()> keep_waiting)
      : observer_(observer),
        keep_waiting_(std::move(keep_waiting)),
        pipes_{sys::reopen_without_blocking(1), sys::reopen_without_blocking(2)} {}

  void write(int stream, std::string_view bytes) {
    if (bytes.empty() || failures_.at(stream - 1) != 0) return;
    if (stream == 1 && observer_.take_output) return observer_.take_output(bytes);
    if (observer_.before_output) observer_.before_output(bytes);
    const sys::Descriptor& pipe = pipes_.at(stream - 1);
    if (!sys::write_all(pipe ? pipe.get() : stream, bytes, keep_waiting_))
      failures_.at(stream - 1) = errno != 0 ? errno : EIO;
  }

  /// Why standard output could not be written, as an errno value; 0 while it can.
  int failure() const { return failures_[0]; }

 private:
  const RunObserver& observer_;
  std::function<bool()> keep_waiting_;
  std::array<sys::Descriptor, 2> pipes_;
  std::array<int, 2> failures_{};
};

}  // namespace launch
