#pragma once

#include "compose.hpp"

namespace launch {

/// The variables that the job script sets and clears for all its ranks alike.
void set_job_variables(JobScript& script, const Target& target, const Layout& layout, const Surroundings& around);

}  // namespace launch
