#pragma once

#include "model/job_request.hpp"
#include "model/plan.hpp"

namespace launch {

/// Divides a node by the rules in docs/placement.md. The same input always gives the same plan.
/// Throws Error where the request cannot fit.
Plan make_plan(Node node, const Placement& placement);

/// `cores` cores and `gpus` GPUs that lie together. No more than the node has.
Node part_of(const Node& node, int cores, int gpus);

/// The ranks that `per` stands for on this node: one for each GPU, NUMA domain, socket or core.
int ranks_per_node(const Node& node, RanksPer per);

}  // namespace launch
