#pragma once

#include <array>
#include <functional>

#include "launch/job/run.hpp"

namespace launch {

/// Passes a job's output to its audience, without letting a stalled reader block us for good.
class Relay {
 public:
  Relay(const Audience& audience, std::function<bool()> keep_waiting)
      : audience_(audience),
        keep_waiting_(std::move(keep_waiting)),
        pipes_{sys::reopen_without_blocking(1), sys::reopen_without_blocking(2)} {}

  void write(int stream, std::string_view bytes) {
    if (bytes.empty() || failures_.at(stream - 1) != 0) return;
    if (stream == 1 && audience_.take_output) return audience_.take_output(bytes);
    if (audience_.before_output) audience_.before_output(bytes);
    const sys::Descriptor& pipe = pipes_.at(stream - 1);
    if (!sys::write_all(pipe ? pipe.get() : stream, bytes, keep_waiting_))
      failures_.at(stream - 1) = errno != 0 ? errno : EIO;
  }

  /// Why standard output could not be written, as an errno value; 0 while it can.
  int failure() const { return failures_[0]; }

 private:
  const Audience& audience_;
  std::function<bool()> keep_waiting_;
  std::array<sys::Descriptor, 2> pipes_;
  std::array<int, 2> failures_{};
};

}  // namespace launch
