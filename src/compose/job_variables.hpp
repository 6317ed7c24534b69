#pragma once

#include "compose/target.hpp"

namespace launch {

/// The variables that a job sets and clears for all its ranks alike, but for those of its starter.
JobVariables job_variables(const Target& target, const RuntimeContext& context);

/// Those of ours that the scheduler's command must not see.
Words variables_kept_from_job(const Target& target);

}  // namespace launch
