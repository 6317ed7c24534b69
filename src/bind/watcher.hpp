#pragma once

#include <optional>

#include "adapters/starter/starter.hpp"
#include "bind/bind.hpp"
#include "bind/driver_link.hpp"
#include "bind/input_receiver.hpp"
#include "bind/missed_signals.hpp"
#include "bind/node_check.hpp"
#include "bind/open_input.hpp"
#include "bind/pmi_relay.hpp"
#include "bind/rank_monitor.hpp"
#include "bind/rank_terminal.hpp"
#include "bind/stop_timing.hpp"
#include "bind/world_guard.hpp"
#include "sys/children.hpp"
#include "sys/leftovers.hpp"
#include "sys/process.hpp"
#include "sys/run_clock.hpp"
#include "sys/signal_sender.hpp"

namespace launch {

/// Stays beside a rank's program, and reports how it ended. It passes on only those signals that have missed the
/// program.
class Watcher {
 public:
  /// Make it before the program starts, so that no signal is missed.
  Watcher(const RankSetup& setup, const RankIdentity& identity, const Environment& environment);

  /// Throws Error where the program must not start on this node.
  void check_node() { check_.run(); }
  /// Runs the program, sending it the signals that fall due.
  sys::Ending run(const Words& program, Allotment allotment);
  /// Reports `ending`. Returns the status to exit with, or dies by the same signal.
  int end_as(const sys::Ending& ending) { return end_as(ending, 0); }
  /// The same for a program that could not be started.
  int end_as(const Error& error) { return end_as({.code = error.status()}, check_.report_failure(error)); }

 private:
  int start(const Words& program);
  /// After its report, it waits up to `stay_seconds` to be stopped.
  int end_as(const sys::Ending& ending, int stay_seconds);
  /// Empty where the program reads the starter's input, or that of `receiver_`.
  sys::Descriptor open_input();
  void choose_open_mpi_session(const Environment& environment);
  /// The processes below us that are not the rank's.
  std::vector<int> helpers() const;
  /// Returns once the program has ended, or has been given up after SIGKILL. It reaps no process after that one.
  sys::Ending await_program();
  /// Reaps what else has ended, and takes the last measurements.
  void finish_measuring(sys::Leftovers& leftovers);
  /// Finds out whether a signal to stop is on its way to us, which the program may have had already.
  void await_late_stop(const sys::Ending& ending);
  /// Returns how the rank has ended, counting what its program has left running.
  sys::Ending finish_leftovers(sys::Leftovers& leftovers, const sys::Ending& ending);
  /// Waits up to `seconds`, or for ever if that is negative, and notes the signals that came.
  void wait(double seconds);
  void notice(const sys::Signal& signal);

  const WatchSetup& setup_;
  RankReport report_;
  DriverLink link_;
  NodeCheck check_;
  std::optional<AbortRequest> abort_request_;
  std::optional<Command> abort_command_;
  Environment missing_variables_;      ///< Those that the starter should have set.
  std::optional<int> program_number_;  ///< The rank's MPI_APPNUM, where its starter does not know that.
  std::string own_session_;            ///< Open MPI's session directory, where it is this rank's alone...
  std::string steps_session_;          ///< ...or where the step's ranks share it, and no daemon would remove it.
  sys::SignalQueue signals_;
  sys::SignalSender starter_{sys::parent_pid()};
  sys::RunClock clock_;
  sys::Children children_{sys::Children::Reach::descendants, sys::program_patience_seconds};
  bool is_started_by_scheduler_ = false;
  MissedSignals missed_signals_;
  int pid_ = 0;
  sys::Descriptor output_, errors_;
  std::optional<RankTerminal> terminal_;
  std::optional<InputReceiver> receiver_;
  std::optional<OpenInput> open_input_;
  std::optional<PmiRelay> relay_;
  std::optional<WorldGuard> guard_;
  std::optional<RankMonitor> monitor_;
  std::string measurements_;
  StopTiming timing_;
};

}  // namespace launch
