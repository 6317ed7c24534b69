// What becomes of bad nodes beyond the attempt that found them.

#pragma once

#include "model/job.hpp"
#include "record/status_file.hpp"

namespace launch {

/// Keeps the blamed ones among `nodes` for the user's next jobs.
void remember_nodes(const Job& job, const std::vector<BadNode>& nodes);

/// The nodes whose loss has made the scheduler start the job again. `last` is the attempt before.
std::vector<BadNode> nodes_lost_before(const Job& job, const StatusFile& last);

/// For a job that is about to be requeued: the command that keeps its next attempt off the blamed ones among `nodes`.
/// Nothing where there are none that it can do without.
std::optional<Command> exclusion_for_next_attempt(const Job& job, const std::vector<BadNode>& nodes);

}  // namespace launch
