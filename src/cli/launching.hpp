#pragma once

#include "compose/layout.hpp"
#include "runs/run.hpp"
#include "settings/configuration.hpp"

namespace launch {

Recipe recipe_of(const Invocation& invocation, const Configuration& config);

/// Composes the job and, unless this is a dry run, starts it and waits for it. Nothing comes back from a dry run or
/// from a job that is not waited for.
std::optional<Followed> launch_job(const Target& target, const Layout& layout, const RunObserver& observer,
                                   Recipe recipe = {});

}  // namespace launch
