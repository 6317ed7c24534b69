#pragma once

#include "compose/target.hpp"

namespace launch {

/// The node to plan for: from a topology file, the profile, this machine, the scheduler, or failing those a guess.
/// Going by the scheduler also fills in the machine's queues and rules.
NodeType choose_node_type(Target& target);

}  // namespace launch
