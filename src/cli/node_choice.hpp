#pragma once

#include "target.hpp"

namespace launch {

/// The node to plan for: from a topology file, the profile, this machine, Slurm, or failing those a guess.
/// Asking Slurm also fills in the machine's queues and rules.
NodeType find_node_type(Target& target, bool only_plans);

}  // namespace launch
