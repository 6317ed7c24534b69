#pragma once

#include <map>
#include <set>
#include <vector>
#include "work/farm/ledger.hpp"

namespace launch {

/// The failures of one node that no success has followed, and what its slots are doing. Its workers and the driver
/// both work that out from its journal. A lost mount makes every slot fail, and a dead GPU only one, so both kinds of
/// run count.
class FailureRuns {
 public:
  void add(const TaskEvent& event);
  void forget_before(std::int64_t offset);

  /// Over all slots.
  int in_a_row() const { return in_a_row_; }
  int in_a_row(int slot) const;
  /// By slot: the task that it runs.
  const std::map<int, int>& running() const { return running_; }

  /// Whether the others of the node's `workers` are waiting or have left.
  bool is_alone(int slot, int workers) const;
  /// The number of `slot` among the node's.
  int local_slot(int slot) const { return static_cast<int>(std::distance(heard_.begin(), heard_.find(slot))); }

  /// How long a slot whose try has failed after `failed_seconds` waits for the node's other `workers`, whose tries may
  /// make `limit` failures in a row. 0 where they cannot.
  double patience_seconds(int limit, int workers, double failed_seconds) const;

  /// The node's run if that has `limit` failures, or else a slot's that has; or none. The latest comes last.
  std::vector<TaskEvent> long_run(int limit) const;
  /// Those of every slot's run.
  std::vector<TaskEvent> all() const;
  int count() const;

 private:
  std::map<int, std::vector<TaskEvent>> by_slot_;
  std::map<int, int> running_;
  std::set<int> heard_, idle_;      ///< Slots.
  std::int64_t last_success_ = -1;  ///< Its offset.
  int in_a_row_ = 0;
};

}  // namespace launch
