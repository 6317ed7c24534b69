#pragma once

#include <functional>
#include "work/farm/driver_watch.hpp"
#include "work/farm/failure_runs.hpp"
#include "work/farm/journal.hpp"
#include "work/farm/queue.hpp"

namespace launch {

/// A worker's part in routing around a bad node. It shows that its node is alive, obeys the driver's orders, and holds
/// its slot back while task after task fails there. In a farm of one node it only passes on the queue's work.
class SlotGuard {
 public:
  /// Sleeps for up to that many seconds, and says whether the job goes on.
  using Pause = std::function<bool(double)>;

  struct Place {
    int slot = 0;
    int local_slot = 0;  ///< Among its node's...
    int workers = 0;     ///< ...which has so many; 0 in a farm of one node.
  };

  SlotGuard(const Round& round, const Place& place, JournalWriter& journal, TaskQueue& queue);

  /// For a slot or two of a farm, on other nodes than its first.
  void watch_driver(const std::string& run_directory) { driver_watch_.emplace(run_directory); }

  /// The slot's next task, once it may have one. Nothing where it is to leave.
  std::optional<Turn> next(const Pause& pause);
  /// Call it several times a second while a task runs, and before anything is recorded.
  /// Throws Error once the driver has given the node up as lost.
  void keep_alive();
  /// Takes a try that has been recorded.
  void note(const TaskEvent& event);
  /// Gives a task that has failed here to another node.
  void hand_over(int task, int tries);
  /// Tells the driver, if that can still be done.
  void leave();

 private:
  void read_journal();
  void obey_orders();
  bool has_repeat() const;
  bool begin_test();
  bool must_wait(double waited_seconds);
  std::optional<Turn> await_own_tasks(const Pause& pause);
  bool wait(double since, const Pause& pause);

  Round round_;
  int slot_;
  int local_slot_;
  int workers_;
  JournalWriter& journal_;
  TaskQueue& queue_;
  JournalReader reader_{""};
  FailureRuns failures_;
  Orders orders_;
  std::optional<DriverWatch> driver_watch_;
  int tests_run_ = 0;
  int repeated_task_ = 0;
  std::optional<double> failed_seconds_;  ///< How long the last try took, if it failed.
  bool has_handed_over_ = false;
  bool is_waiting_ = false;
  double last_call_;
  double next_look_ = 0;
  double next_beat_;
  std::int64_t size_at_beat_ = 0;
};

}  // namespace launch
