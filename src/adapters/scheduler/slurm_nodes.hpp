#pragma once

#include "adapters/scheduler/scheduler.hpp"

namespace launch {

/// What Slurm can do about bad nodes.
const NodeFailures& slurm_node_failures();

/// The last --exclude replaces all before it, so this repeats the one among `wishes`. Call it after the user's words.
void add_slurm_exclusion(Command& command, const Words& hosts, const Wishes& wishes);

}  // namespace launch
