#pragma once

#include "launch/compose/layout.hpp"
#include "launch/compose/script.hpp"

namespace launch {

/// The job for one run directory. Touches nothing, so a dry run and a real one get the same. Throws Error for a job
/// that is sure to fail.
Job compose_job(const Target& target, const Layout& layout, const std::string& run_directory, const Words& after,
                const Words& after_any);

}  // namespace launch
