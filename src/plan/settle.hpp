#pragma once

#include <string>

#include "model/rank_setup.hpp"

namespace launch {

/// What a table depends on and a rank can check without hwloc: each NUMA domain's CPUs, the first core's threads, and
/// the domain of each GPU and NIC. A table holds on any node that has the fingerprint that it was made for.
std::string fingerprint_of(const Node& node);

/// `found`, cut down to what a rank may use of it.
Node granted_part(Node found, const Grant& grant, const RankSetup& setup);

/// The plan for the ranks that share `granted`, with notes only on where it falls short of the one made at submission.
/// Throws where the ranks cannot have what the user asked for.
Plan settle(const Node& granted, const RankSetup& setup, int ranks);

/// For a share of a node whose scheduler has not said which cores are ours, and has granted all. Bound to the first,
/// the ranks would meet those of every other job there, so they are left to the kernel.
void release_cores(Plan& plan, const Node& granted, const RankSetup& setup);

}  // namespace launch
