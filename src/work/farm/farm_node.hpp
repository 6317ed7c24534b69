#pragma once

#include <optional>
#include <set>
#include "drive/nodes/node_pool.hpp"
#include "work/farm/failure_runs.hpp"
#include "work/farm/orders.hpp"

namespace launch {

/// What a farm's driver knows of one node that has had workers.
struct FarmNode {
  /// Its failures in a row, while it is not known whether they are its own fault.
  struct Suspicion {
    std::vector<TaskEvent> failures;
    double began = 0;
    std::optional<int> testing_slot;   ///< It has been told to run one more task...
    std::optional<double> test_began;  ///< ...and has started it.
    bool is_test_early = false;        ///< No task had succeeded elsewhere by then.
    int tests = 0;
    bool was_tested = false;
    bool has_passed_test = false;
    bool is_held = false;                     ///< See Orders.
    std::optional<Orders::Repeat> repeating;  ///< It has been given this order, and that try has not ended.
    bool has_round_for_repeat = false;        ///< It had the order when the current round began.
  };

  /// A failure whose task runs again, to judge the node.
  struct Trial {
    std::string journal;
    TaskEvent failure;
  };

  /// In the current round.
  struct Presence {
    bool is_heard = false;
    int queue = 0;
    int workers = 0;  ///< 0 until one has waited or left.
    std::set<int> waiting, left;
    double quiet_seconds = 0;
    bool is_fenced = false;
    bool has_lost_workers = false;  ///< Then the round fails.

    bool is_idle() const { return has_lost_workers || (workers > 0 && size_of(waiting) + size_of(left) >= workers); }
    bool is_done() const { return has_lost_workers || (workers > 0 && size_of(left) >= workers); }
  };

  std::string hostname;
  NodePool::Member* member = nullptr;
  Presence presence;
  FailureRuns runs;
  std::string journal;  ///< That `runs` is from. A suspect sits out the rounds after it.
  std::optional<Suspicion> suspicion;
  std::vector<Trial> trials;  ///< Until it is judged.
  std::set<int> moved_tasks;  ///< Those whose tries it has wasted.
  int failure_limit = first_failure_limit;
  int failures = 0;
  bool has_succeeded = false;
  bool is_stopped = false;  ///< It is set aside, and has been told so.

  /// Whether a task that fails here too is itself at fault.
  bool is_witness() const {
    return !member->bad && !suspicion && (has_succeeded || failure_limit > first_failure_limit);
  }
  bool has_test() const { return suspicion && (suspicion->repeating || suspicion->testing_slot); }
  bool takes_work() const { return presence.is_heard && !member->bad && !suspicion && !presence.is_done(); }
};

}  // namespace launch
