// What a job does about bad nodes.

#pragma once

#include "adapters/starter/starter.hpp"
#include "compose/target.hpp"
#include "model/layout.hpp"
#include "model/node_policy.hpp"

namespace launch {

/// `starter` starts the ranks; with `runtime_starts` it is the runtime that calls it.
/// Throws Error where --spares, --exclude or --node-check cannot have their effect.
NodePolicy node_policy_for(const Target& target, const Layout& layout, const Starter& starter, bool runtime_starts);

CheckSetup check_setup_for(const Target& target, const NodePolicy& policy);

}  // namespace launch
