#pragma once

#include <string_view>

#include "model/tasks.hpp"

namespace launch {

/// A line in a node's journal.
struct TaskEvent {
  enum Kind : char {
    started = 's',
    printed = 'p',
    retried = 'r',      ///< It failed, and has a try left.
    interrupted = 'i',  ///< It was stopped from outside, so its status proves nothing.
    ended = 'e',
    upheld = 'u',  ///< Never written: a failure that fails its task, though a later try may have succeeded.
    // These are about a slot, in a farm of several nodes. From `waits` on, `task` counts the node's workers.
    alive = 'a',
    waits = 'w',  ///< For the driver's orders, or for another node to take a task.
    left = 'l',
    cut_off = 'x'  ///< It has left, since its node no longer sees the run's directory.
  };

  Kind kind = started;
  int task = 0;
  std::int64_t output_end = 0;  ///< Where this try's latest piece ends in the node's output file; 0 for none.
  int status = 0;
  std::int64_t milliseconds = 0;
  std::int64_t peak_memory_kib = 0;
  int slot = -1;            ///< Only in a farm of several nodes.
  std::int64_t offset = 0;  ///< Of its line, once it has been read.

  bool is_about_task() const { return kind != alive && kind != waits && !leaves(); }
  bool leaves() const { return kind == left || kind == cut_off; }
  bool ends_try() const { return kind == retried || kind == interrupted || kind == ended || kind == upheld; }
  bool is_success() const { return kind == ended && status == 0; }
  bool is_failure() const { return (kind == ended || kind == retried || kind == upheld) && status != 0; }
};

/// It starts with a line end too, which closes whatever a crash has left of the line before.
std::string event_line(const TaskEvent& event);
/// Nothing for a line that is damaged or cut short.
std::optional<TaskEvent> parse_event(std::string_view line);

/// The state of every task of a run, in four bytes each. The tries of a task may be in the journals of several nodes,
/// and it does not matter which of those is read first.
class Ledger {
 public:
  enum State : std::uint8_t { waiting, running, succeeded, failed, skipped };

  explicit Ledger(int tasks, int retries = 0) : entries_(tasks), retries_(retries), counts_{.total = tasks} {}

  /// Leaves out the tasks of `ranges`, which has "FIRST-LAST" on each line.
  void skip(std::string_view ranges);
  /// Those that need not run again, in that form.
  std::string finished_ranges() const;

  /// Says whether the event counts. It does not for an unknown task, or for one that is left out.
  bool add(const TaskEvent& event);
  /// One failed try of the task counts for nothing.
  void forgive(int task);
  /// The round is over, so nothing is running any more.
  void end_round();

  int size() const { return static_cast<int>(entries_.size()); }
  State state(int task) const { return entries_[task - 1].state; }
  /// It need not run again.
  bool is_finished(int task) const { return state(task) == succeeded || state(task) == skipped; }
  int status(int task) const { return entries_[task - 1].status; }
  /// Those that have ended by themselves.
  int tries(int task) const { return entries_[task - 1].tries; }
  const TaskCounts& counts() const { return counts_; }
  /// 0 where none has failed.
  int lowest_failed() const;

 private:
  struct Entry {
    State state = waiting;
    std::uint8_t status = 0;
    std::uint8_t tries = 0;
    std::uint8_t open_tries : 7 = 0;
    bool is_upheld : 1 = false;
  };

  void settle(Entry& entry, bool has_succeeded);

  std::vector<Entry> entries_;
  int retries_;
  TaskCounts counts_;
};

}  // namespace launch
