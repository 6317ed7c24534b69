#pragma once

#include "bind/missed_signals.hpp"
#include "bind/stop_timing.hpp"
#include "drive/drive.hpp"
#include "sys/leftovers.hpp"
#include "sys/process.hpp"
#include "sys/run_clock.hpp"
#include "sys/signal_sender.hpp"
#include "work/farm/farm.hpp"
#include "work/farm/journal.hpp"
#include "work/farm/queue.hpp"
#include "work/farm/slot_guard.hpp"

namespace launch {

/// The signals of a worker. Each task has a process group of its own, so that its `kill 0` ends no other task.
class WorkerSignals {
 public:
  explicit WorkerSignals(const Farm& farm);

  int fd() const { return queue_.fd(); }
  /// Takes those that have come, and sees to it that the task `pid` gets them, unless that is 0.
  void poll(int pid);
  /// Slurm signals the processes one after another, so a task may end on its signal before ours has come. This waits
  /// for ours: while Slurm is sending, and for a moment after the SIGCONT with which it begins to end a job.
  void await_stop();
  void await_savers(const std::function<void(double)>& pause) const { missed_.await_savers(pause); }

  /// Takes what a task's own driver says: that its ranks were stopped, or asked to save.
  void notice(const WorldEnding& ending);
  /// Whether the task that has just ended was asked to save, while the job goes on. Then it is to run again.
  bool take_saving() { return std::exchange(was_asked_to_save_, false); }
  double suspended_seconds() const { return clock_.suspended_seconds(); }

  /// No further task may start, and the status of a running one proves nothing.
  bool is_ending() const { return stop_signal_ != 0 || is_warned_; }
  int exit_status() const { return stop_signal_ == 0 ? 0 : exit_status::signal_base + stop_signal_; }
  /// Stands still while the job is suspended.
  double now() { return clock_.now(); }

 private:
  void take(const sys::Signal& signal, int pid);

  int saving_;  ///< The signal that asks tasks to save their work, or 0.
  bool are_tasks_worlds_;
  bool was_asked_to_save_ = false;
  sys::SignalQueue queue_;
  sys::SignalSender starter_;
  MissedSignals missed_;
  sys::RunClock clock_;
  int stop_signal_ = 0;
  bool is_warned_ = false;
  StopTiming timing_;
};

/// Runs a task once, and keeps its output.
class TaskTry {
 public:
  /// `scope` says which of the processes that the task leaves running are part of it.
  TaskTry(int task, sys::Leftovers::Scope scope, JournalWriter& journal, TaskQueue& queue, SlotGuard& guard,
          WorkerSignals& signals)
      : event_{.task = task}, scope_(scope), journal_(journal), queue_(queue), guard_(guard), signals_(signals) {}

  /// `start` returns the task's process id. `seconds` is its time limit, or 0. Returns an event that is not recorded
  /// yet.
  TaskEvent run(const std::function<int(const sys::Streams&)>& start, int seconds);

 private:
  sys::Ending watch(int pid, int seconds);
  /// Tells the journal of new output now and then, for launch logs.
  void announce_output(double now, double run_seconds);
  /// Lets the processes that the task has left finish, or kills them. Work among them that does not end well changes
  /// `ending`.
  void finish_leftovers(bool is_in_time, sys::Ending& ending);
  /// Says why the task failed, where its own output does not.
  sys::Ending explained(const sys::Ending& ending);
  /// Waits up to `seconds` for output or a signal.
  void wait(int pid, double seconds);
  bool take_output(int stream);
  void add_output(int stream, std::string_view bytes);
  void write_output();

  TaskEvent event_;
  sys::Leftovers::Scope scope_;
  JournalWriter& journal_;
  TaskQueue& queue_;
  SlotGuard& guard_;
  WorkerSignals& signals_;
  std::array<sys::Channel, 2> channels_{sys::open_channel(), sys::open_channel()};
  std::string held_;
  int held_stream_ = 1;
  std::int64_t announced_end_ = 0;
  double next_announcement_ = 0;
};

}  // namespace launch
