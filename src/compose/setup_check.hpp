#pragma once

#include "compose/target.hpp"
#include "model/layout.hpp"

/// The set-up runs on one node, and the job's other nodes get only its variables.
namespace launch {

constexpr const char* helper_advice =
    "start one on each node from a --wrapper script, in local rank 0; or just one from a script under --runtime none";

/// Whether the set-up runs on one of several nodes that have ranks.
bool sets_up_one_of_several(const Target& target, const Resources& resources);

/// Refuses a set-up that prepares only the node that it runs on.
void refuse_node_local_setup(const Target& target, const Resources& resources);

}  // namespace launch
