#pragma once

#include <array>
#include <functional>
#include <string>

#include "record/record.hpp"
#include "sys/signals.hpp"
#include "sys/streams.hpp"

namespace launch {

/// Whoever is waiting for a run. Any of these but the first two may be empty.
struct RunObserver {
  std::function<void(const std::string&)> warn;
  std::function<void(const std::string&)> note;
  std::function<void(const RunView&)> progress;  ///< Called at least once a second.
  std::function<void(std::string_view)> before_output;
  std::function<void(std::string_view)> take_output;  ///< In place of our standard output.
  std::function<bool()> has_seen_enough;              ///< Asked once the job has started; true ends the job.
  std::function<void()> tick;  ///< Called a few times a second while a job runs below this process.
  /// Whether a signal to stop following a batch job is to cancel it too.
  std::function<bool(const sys::Signal&)> cancels_job;
  std::optional<double> leaves_at;  ///< When to stop following, by sys::steady_seconds.
  bool wants_output = true;
  std::optional<int> last_lines;  ///< Of the output so far, only these are wanted.
  bool merges_streams = false;    ///< A log's standard error goes to our standard output too.
};

/// Holds the signals that ask us to stop, from before a job exists until we have told what became of it.
sys::SignalQueue hold_signals();

/// Passes a job's output to its observer, without letting a stalled reader block us for good.
class Relay {
 public:
  Relay(const RunObserver& observer, std::function<bool()> keep_waiting)
      : observer_(observer), keep_waiting_(std::move(keep_waiting)) {}

  /// `stream` is 1 or 2. Says whether the bytes reached anybody.
  bool write(int stream, std::string_view bytes);
  /// Why standard output could not be written, as an errno value; 0 while it can.
  int failure() const { return failures_[0]; }

 private:
  const RunObserver& observer_;
  std::function<bool()> keep_waiting_;
  std::array<sys::Outlet, 2> outlets_{sys::Outlet(1), sys::Outlet(2)};
  std::array<int, 2> failures_{};
};

}  // namespace launch
