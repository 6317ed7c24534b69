#pragma once

#include "adapters/scheduler/scheduler.hpp"
#include "model/job.hpp"
#include "record/status_file.hpp"

/// What the driver of a queued job does in its scheduler's place.
namespace launch {

/// The array task that this process is; empty outside an array.
std::string own_task(const Job& job, const Environment& environment);

/// The hosts that the scheduler has picked, folded.
std::string own_hosts(const Job& job);

/// Brings back the caller's variables that the scheduler has left out, or its login shell has reset.
EnvironmentChanges callers_variables(const Job& job, const Scheduler& scheduler, const Environment& environment);

/// The job's outcome, if a run that it needs did not succeed.
std::optional<Outcome> unmet_need(const Job& job);

/// Whether a signal that comes now is the scheduler's for the time limit, though it does not say so yet.
bool is_at_time_limit(const Job& job, std::int64_t deadline);

}  // namespace launch
