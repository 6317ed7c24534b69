#pragma once

#include "launch/compose/target.hpp"

namespace launch {

/// The variables that a job sets and clears for all its ranks alike, but for those of its starter.
JobVariables job_variables(const Target& target, const RuntimeContext& context);

}  // namespace launch
