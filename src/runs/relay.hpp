#pragma once

#include <array>
#include <functional>

#include "launch/runs/run.hpp"
#include "launch/sys/streams.hpp"

namespace launch {

/// Passes a job's output to its observer, without letting a stalled reader block us for good.
class Relay {
 public:
  Relay(const RunObserver& observer, std::function<bool()> keep_waiting)
      : observer_(observer), keep_waiting_(std::move(keep_waiting)), outlets_{sys::Outlet(1), sys::Outlet(2)} {}

  void write(int stream, std::string_view bytes) {
    if (bytes.empty() || failures_.at(stream - 1) != 0) return;
    if (stream == 1 && observer_.take_output) return observer_.take_output(bytes);
    if (observer_.before_output) observer_.before_output(bytes);
    if (!outlets_.at(stream - 1).write(bytes, keep_waiting_)) failures_.at(stream - 1) = errno != 0 ? errno : EIO;
  }

  /// Why standard output could not be written, as an errno value; 0 while it can.
  int failure() const { return failures_[0]; }

 private:
  const RunObserver& observer_;
  std::function<bool()> keep_waiting_;
  std::array<sys::Outlet, 2> outlets_;
  std::array<int, 2> failures_{};
};

}  // namespace launch
