#pragma once

#include "launch/runs/run.hpp"
#include "target.hpp"

/// --after and --after-any. Both functions return the outcome of a job that must never start, if it is one.
namespace launch {

/// For a batch job, leaves in the request the ids that the scheduler still has to wait for; for any other, the runs'
/// directories. A job that has ended is judged here: Slurm takes one that it has forgotten to have succeeded.
std::optional<Outcome> resolve_dependencies(Target& target, const RunIndex& index);

/// Waits for the runs of a job that no scheduler holds back for us.
std::optional<Outcome> await_dependencies(const Request& request, const RunIndex& index, sys::SignalQueue& signals);

}  // namespace launch
