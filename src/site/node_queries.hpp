// Questions to a scheduler about its nodes.

#pragma once

#include "adapters/scheduler/scheduler.hpp"
#include "nodes/bad_node.hpp"
#include "record/status_file.hpp"

namespace launch {

/// None where the scheduler cannot tell. `cluster` is empty for the one that we are on.
std::vector<NodeState> ask_for_node_states(const Scheduler& scheduler, const std::string& cluster, const Words& hosts);

/// The nodes that a running job has left, where it has outlived some. Otherwise nothing: a job that is ending lists
/// only those that it has yet to leave.
std::optional<Words> nodes_left_to(const Scheduler& scheduler, const JobId& job);

/// As many of `hosts`, from the first on, as the job of `submit` can do without. Names that are gone are left out.
Words hosts_to_leave_out(const Scheduler& scheduler, const std::string& cluster, const Command& submit, Words hosts);

/// For the attempt in `file`, which the scheduler has ended for a lost node before `end`: those that it lost.
std::vector<BadNode> find_lost_nodes(const Scheduler& scheduler, const std::string& cluster, const StatusFile& file,
                                     std::int64_t end);

}  // namespace launch
