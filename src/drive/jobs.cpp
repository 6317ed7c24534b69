#include "drive/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "drive/drive.hpp"
#include "drive/run_files.hpp"
#include "drive/steps.hpp"
#include "sys/children.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

constexpr int closed_output_status = exit_status::signal_base + SIGPIPE;

/// A signal for one job's ranks alone leaves the others to run.
bool cancels_all(const Job& job, const Outcome& outcome) {
  if (outcome.state != State::cancelled) return false;
  return sys::has_stop_signal() || was_cancelled(job.run_directory) || outcome.status == closed_output_status;
}

class JobLoop {
 public:
  JobLoop(JobSource& source, int seats, sys::SignalQueue& signals, const RunObserver& observer)
      : source_(source),
        signals_(signals),
        observer_(observer),
        seats_(seats > 1 ? seats : 0),
        relay_(observer, [this] { return !is_cancelled(); }) {
    if (!seats_.empty()) endings_.emplace(std::vector{SIGCHLD});
  }

  std::optional<Outcome> run() {
    while (await_turn()) {
      const std::optional<JobTurn> turn = source_.next();
      if (!turn) break;
      if (seats_.empty()) {
        finish(*turn, run_here(*turn));
      } else {
        start_beside_others(*turn);
      }
    }
    while (drivers_.any_running()) wait();
    return cancelled_;
  }

 private:
  struct Seat {
    int pid = 0;  ///< 0 while it is free.
    JobTurn turn;
  };

  std::vector<Seat>::iterator seat_of(int pid) {
    return std::find_if(seats_.begin(), seats_.end(), [pid](const Seat& seat) { return seat.pid == pid; });
  }

  /// False where no further job may start.
  bool await_turn() {
    // The driver of a job that runs here takes the signals itself.
    if (seats_.empty()) return !cancelled_;
    while (seat_of(0) == seats_.end()) wait();
    return !is_cancelled();
  }

  void finish(const JobTurn& turn, const JobEnd& end) {
    if (cancels_all(*turn.job, end.outcome)) cancel(end.outcome, SIGTERM);
    source_.take(turn, end);
  }

  JobEnd run_here(const JobTurn& turn) {
    if (input_.kind == InputStream::file) sys::seek(0, input_.offset);
    RunObserver observer = observer_;
    bool is_late = false;
    if (turn.most_seconds > 0) {
      const double end = sys::steady_seconds() + turn.most_seconds;
      observer.has_seen_enough = [&is_late, end] { return is_late = sys::steady_seconds() > end; };
    }
    const std::optional<int> seat = turn.shows_output ? std::nullopt : std::optional(0);
    try {
      const Outcome outcome = drive_job(*turn.job, turn.task, signals_, observer, seat);
      return {outcome, is_late && outcome.state == State::cancelled && !cancels_all(*turn.job, outcome)};
    } catch (const Error& error) {
      return {{State::failed, error.status(), fmt::format("{}; {}", error.what(), error.way_out())}};
    }
  }

  /// It gets a driver in a process of its own. Its output is shown when it ends, so that jobs do not mix.
  void start_beside_others(const JobTurn& turn) {
    const auto seat = seat_of(0);
    const int group = static_cast<int>(seat - seats_.begin());
    *seat = {drivers_.fork([&] { return drive_in_seat(turn, group); }), turn};
  }

  int drive_in_seat(const JobTurn& turn, int group) const {
    sys::SignalQueue signals = hold_signals();
    sys::stop_with_parent();
    // Each reads the file from the start, so each needs an offset of its own.
    if (input_.kind == InputStream::file) {
      sys::redirect({.input = sys::open_input("/proc/self/fd/0").get()});
      sys::seek(0, input_.offset);
    }
    return drive_job(*turn.job, turn.task, signals, {.warn = observer_.warn}, group).status;
  }

  /// `signal` is for the drivers that are running; 0 where they have had one.
  void cancel(const Outcome& outcome, int signal) {
    if (cancelled_) return;
    cancelled_ = {outcome.state, outcome.status, outcome.detail};
    // Each driver ends its own job within a bound, and then has to record that.
    constexpr double patience_seconds = 3 * sys::program_patience_seconds;
    if (drivers_.any_running()) drivers_.end(signal, patience_seconds);
  }

  bool is_cancelled() {
    while (const auto signal = signals_.next()) {
      if (!signal->asks_to_stop()) continue;
      cancel({State::cancelled, exit_status::signal_base + signal->number, "by " + sys::signal_name(signal->number)},
             signal->from_terminal ? 0 : SIGTERM);
    }
    return cancelled_.has_value();
  }

  void wait() {
    sys::wait_to_read({signals_.fd(), endings_->fd()}, drivers_.longest_wait(0.2));
    is_cancelled();
    while (endings_->next()) continue;
    while (const auto ending = drivers_.reap_own()) {
      const JobTurn turn = std::exchange(*seat_of(ending->pid), {}).turn;
      finish(turn, {collect(turn, *ending)});
    }
  }

  /// Judges a job whose driver has ended, and shows its output.
  Outcome collect(const JobTurn& turn, const sys::Ending& ending) {
    const std::string directory = task_directory(*turn.job, turn.task);
    Outcome outcome = judge_child(read_status_file(directory), ending.status());
    if (turn.job->layouts.front().here) {
      outcome.usage = {outcome.usage.elapsed_seconds, ending.cpu_seconds, ending.peak_memory_kib};
    }

    LogReader log(directory);
    const auto show = [this](int stream, std::string_view bytes) { relay_.write(stream, bytes); };
    while (log.pump(show) && relay_.failure() == 0) continue;
    if (relay_.failure() == 0) return outcome;
    if (relay_.failure() == EPIPE)
      return spoiled(outcome, {State::cancelled, closed_output_status, "its output was closed"});
    return spoiled(outcome, {State::failed, exit_status::failed, "its output could not be written to ours"});
  }

  JobSource& source_;
  sys::SignalQueue& signals_;
  const RunObserver& observer_;
  InputStream input_ = sys::describe_input(0);
  std::vector<Seat> seats_;  ///< None where the jobs run in turn, in this process.
  sys::Children drivers_{sys::Children::Reach::children};
  std::optional<sys::SignalQueue> endings_;
  Relay relay_;
  std::optional<Outcome> cancelled_;
};

}  // namespace

std::optional<Outcome> drive_jobs(JobSource& source, int seats, sys::SignalQueue& signals,
                                  const RunObserver& observer) {
  return JobLoop(source, seats, signals, observer).run();
}

}  // namespace launch
