#pragma once

#include "runs/start.hpp"

namespace launch {

/// After a definite refusal, looks for a request that the scheduler would take, without some of what we added unasked.
/// If there is one, it replaces the job in `start` and in its directory, and the observer is told.
bool give_way(RunStart& start, const std::string& refusal, const RunObserver& observer);

/// For a job that was refused. Throws Error if --exclude names a node that the cluster does not have.
void refuse_unknown_nodes(const RunStart& start);

/// Has a job that is to be submitted leave out the nodes that failed the user lately, as far as it can do without them.
/// `composition` is the one that `compose` makes with `concessions`.
void avoid_bad_nodes(Composition& composition, Concessions concessions, const ComposeFor& compose,
                     const Environment& environment, const RunObserver& observer);

}  // namespace launch
