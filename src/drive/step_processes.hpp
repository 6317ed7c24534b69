#pragma once

#include <functional>
#include <string>

#include "base/command.hpp"
#include "sys/run_clock.hpp"

namespace launch {

/// The processes of one step, and what becomes of their output.
struct StepProcesses {
  Command command;
  int copies = 0;  ///< Where not 0, we start that many ranks ourselves, and the first to fail ends the others.
  int local_ranks =
      0;  ///< How many ranks are our descendants. They write to us directly, and we keep their lines whole.
  bool label = false;
  bool has_terminal = false;            ///< Rank 0 gets every key while it runs, and its output is passed on at once.
  bool may_miss_stop = false;           ///< A scheduler that ends the job may signal us and not the ranks below us.
  bool gives_input = true;              ///< Otherwise the command reads nothing, since rank 0 opens its input itself.
  std::int64_t input_window_bytes = 0;  ///< Where not 0, we copy the input to the command, this far ahead of rank 0.
  std::string log;                      ///< A file that gets a copy of the output.
  Words sought;                         ///< Texts to look for in the starter's output.
  std::string report_mark;              ///< Empty where reports are not ours to take.
  std::function<void()> tick;           ///< If set, it is called at least every `tick_seconds`.
  std::function<bool()> wants_end;      ///< If set, it is asked after each tick whether to stop the processes.
  double tick_seconds = sys::RunClock::tick_seconds;
  /// If set, it sees each line of a report as it comes. One that it takes is left out of StepEnding::reports.
  std::function<bool(std::string_view)> take_report;
  std::function<void()> on_held_output;  ///< If set, it is told of output that waits for the end of its line.
};

struct StepEnding {
  int status = 0;       ///< The starter's, or that of the first copy to fail.
  std::string reports;  ///< Those that came through pipes and streams.
  bool has_sought = false;
  std::string lost_output;  ///< Why some could not be passed on; empty if all was.
};

/// The signals of a process that runs steps.
class StepSignals {
 public:
  StepSignals() : queue_(sys::job_signals()) {}

  int fd() const { return queue_.fd(); }
  /// Takes those that have come, after waiting up to `seconds` for one.
  void poll(double seconds = 0);
  bool told_to_stop() const { return stop_signal_.number != 0; }
  /// The first that told us so.
  const sys::Signal& stop_signal() const { return stop_signal_; }
  double suspended_seconds() const { return clock_.suspended_seconds(); }

 private:
  sys::SignalQueue queue_;
  sys::RunClock clock_;
  sys::Signal stop_signal_;
};

/// Runs them to their end, and passes their output on to ours.
StepEnding run_processes(const StepProcesses& step, StepSignals& signals);

}  // namespace launch
