#pragma once

#include "compose/target.hpp"

namespace launch {

/// `request`, with its "-n N" as nodes and ranks. `target` is that of one rank, and tells what a node has.
JobRequest with_rank_count(JobRequest request, const Target& target, Words& notes);

}  // namespace launch
