#include "work/array/local_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "drive/drive.hpp"
#include "drive/run_files.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// A signal for one task's ranks alone leaves the others to run.
bool ends_all_tasks(const Job& job, const Outcome& outcome) {
  return outcome.state == State::cancelled && (sys::has_stop_signal() || was_cancelled(job.run_directory) ||
                                               outcome.status == exit_status::signal_base + SIGPIPE);
}

std::vector<TaskGroup> run_in_turn(const Job& job, const TaskArray& array, sys::SignalQueue& signals,
                                   const RunObserver& observer) {
  const InputStream input = sys::describe_input(0);
  std::vector<TaskGroup> groups;
  std::optional<Outcome> cancelled;
  for (const int task : array.indices()) {
    if (input.kind == InputStream::file) sys::seek(0, input.offset);
    const Outcome outcome = cancelled ? *cancelled : drive_job(job, std::to_string(task), signals, observer);
    if (ends_all_tasks(job, outcome)) cancelled = {outcome.state, outcome.status, outcome.detail};
    fold_task(groups, task, outcome);
  }
  return groups;
}

/// Each task has a driver in a process of its own. Its output is shown when it ends, so that tasks do not mix.
class SideBySide {
 public:
  SideBySide(const Job& job, sys::SignalQueue& signals, const RunObserver& observer)
      : job_(job), signals_(signals), observer_(observer), seats_(job.seating.groups), relay_(observer, [this] {
          return poll_signals(), !cancelled_;
        }) {}

  std::vector<TaskGroup> run(const TaskArray& array) {
    const auto is_free = [](const Seat& seat) { return seat.pid == 0; };
    for (const int task : array.indices()) {
      while (std::none_of(seats_.begin(), seats_.end(), is_free)) wait();
      poll_signals();
      if (cancelled_) {
        fold_task(groups_, task, *cancelled_);
        continue;
      }
      const auto seat = std::find_if(seats_.begin(), seats_.end(), is_free);
      *seat = {start(task, static_cast<int>(seat - seats_.begin())), task};
    }
    while (!std::all_of(seats_.begin(), seats_.end(), is_free)) wait();
    // As if they had run in turn, so that the run has the status of the lowest failed task.
    for (auto& group : groups_) std::sort(group.tasks.begin(), group.tasks.end());
    std::sort(groups_.begin(), groups_.end(), [](const TaskGroup& a, const TaskGroup& b) { return a.tasks < b.tasks; });
    return std::move(groups_);
  }

 private:
  struct Seat {
    int pid = 0;
    int task = 0;
  };

  int start(int task, int group) {
    const int pid = sys::fork_process();
    if (pid != 0) return pid;
    try {
      sys::SignalQueue signals = hold_signals();
      sys::stop_with_parent();
      // Each reads the file from the start, so each needs an offset of its own.
      if (input_.kind == InputStream::file) {
        sys::redirect({.input = sys::open_input("/proc/self/fd/0").get()});
        sys::seek(0, input_.offset);
      }
      sys::leave(drive_job(job_, std::to_string(task), signals, {.warn = observer_.warn}, group).status);
    } catch (const Error& error) {
      observer_.warn(error.what());
      sys::leave(exit_status::failed);
    }
  }

  void cancel(const Outcome& outcome, bool tasks_know) {
    if (cancelled_) return;
    cancelled_ = {outcome.state, outcome.status, outcome.detail};
    for (const auto& seat : tasks_know ? std::vector<Seat>{} : seats_) sys::send_signal(seat.pid, SIGTERM);
  }

  void poll_signals() {
    while (const auto signal = signals_.next()) {
      if (signal->asks_to_stop())
        cancel({State::cancelled, exit_status::signal_base + signal->number, "by " + sys::signal_name(signal->number)},
               signal->from_terminal);
    }
  }

  void wait() {
    sys::wait_to_read({signals_.fd(), children_.fd()}, 0.2);
    poll_signals();
    while (children_.next()) continue;
    while (const auto ending = sys::reap()) {
      const auto seat =
          std::find_if(seats_.begin(), seats_.end(), [&](const Seat& one) { return one.pid == ending->pid; });
      if (seat != seats_.end()) finish(std::exchange(*seat, {}).task, *ending);
    }
  }

  void finish(int task, const sys::Ending& ending) {
    const std::string directory = fmt::format("{}/{}", job_.run_directory, task);
    Outcome outcome = judge(read_status_file(directory), std::nullopt);
    if (outcome.status != ending.status())
      outcome = {State::failed, ending.status() == 0 ? exit_status::failed : ending.status(),
                 "its status file is incomplete"};
    if (job_.layouts.front().here)
      outcome.usage = {outcome.usage.elapsed_seconds, ending.cpu_seconds, ending.peak_memory_kib};
    LogReader log(directory);
    while (log.pump([&](int stream, std::string_view bytes) { relay_.write(stream, bytes); }) && relay_.failure() == 0)
      continue;
    if (relay_.failure() == EPIPE && outcome.status == 0) {
      outcome = {State::cancelled, exit_status::signal_base + SIGPIPE, "its output was closed"};
    } else if (relay_.failure() != 0 && outcome.status == 0) {
      outcome = {State::failed, exit_status::failed, "its output could not be written to ours"};
    }
    if (ends_all_tasks(job_, outcome)) cancel(outcome, false);
    fold_task(groups_, task, outcome);
  }

  const Job& job_;
  sys::SignalQueue& signals_;
  const RunObserver& observer_;
  sys::SignalQueue children_{{SIGCHLD}};
  InputStream input_ = sys::describe_input(0);
  std::vector<Seat> seats_;
  Relay relay_;
  std::vector<TaskGroup> groups_;
  std::optional<Outcome> cancelled_;
};

}  // namespace

std::vector<TaskGroup> run_local_array(const Job& job, const TaskArray& array, sys::SignalQueue& signals,
                                       const RunObserver& observer) {
  return job.seating.groups > 1 ? SideBySide(job, signals, observer).run(array)
                                : run_in_turn(job, array, signals, observer);
}

}  // namespace launch
