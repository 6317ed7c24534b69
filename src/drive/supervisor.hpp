#pragma once

#include <functional>
#include <optional>

#include "drive/idle_watch.hpp"
#include "drive/keeper.hpp"
#include "drive/log_copies.hpp"
#include "drive/observer.hpp"
#include "drive/run_files.hpp"
#include "sys/run_clock.hpp"

namespace launch {

struct Supervision {
  std::string run_directory;
  LogWriter* log = nullptr;  ///< Null where another process keeps the output.
  LogCopies* copies = nullptr;
  bool shows_output = true;
  /// Otherwise a scheduler ends the job, and gives its processes its own grace time.
  bool ends_job = true;
  int seconds = 0;     ///< A time limit for us to enforce, or 0.
  int events_fd = -1;  ///< What can be read from it goes to `take_events`.
  std::function<void(std::string_view)> take_events;
  std::function<bool()> has_started;
  IdleWatch* idle_watch = nullptr;
  std::function<void()> tick;  ///< If set, it is called at least every second.
};

/// Runs a job under a Keeper: passes its output on, and stops it for a signal, a cancel or its time limit.
class Supervisor {
 public:
  Supervisor(const Supervision& supervision, const std::function<int()>& job, sys::SignalQueue& signals,
             const RunObserver& observer);

  sys::Ending run();

  /// Why we stopped it, if we did.
  const std::optional<Outcome>& stopped() const { return stopped_; }
  /// How long it had printed nothing when it ended, if that was long; else 0.
  int silent_seconds() const { return silent_seconds_.value_or(0); }
  std::int64_t logged_bytes() const { return logged_bytes_; }

  /// What became of output that its user will not find; empty if there is none.
  std::string lost_output() const;

 private:
  bool forward(int position);
  void pass_on(int stream, std::string_view bytes);
  void note_silence();
  void stop_if_idle();
  void stop(int signal, Outcome outcome);
  void take_signal(const sys::Signal& signal);
  void poll_signals();

  const Supervision& supervision_;
  sys::SignalQueue& signals_;
  const RunObserver& observer_;
  std::array<sys::Channel, 2> channels_;
  Keeper keeper_;
  Relay relay_;
  sys::RunClock clock_;
  double began_;
  Silence silence_{began_};
  std::optional<int> silent_seconds_;
  double next_look_at_files_ = 0;
  std::optional<Outcome> stopped_;
  std::int64_t logged_bytes_ = 0;
  bool has_warned_of_log_ = false;
  bool has_lost_only_copy_ = false;
  std::string buffer_;
};

}  // namespace launch
