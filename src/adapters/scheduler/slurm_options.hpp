#pragma once

#include "adapters/scheduler/wishes.hpp"

/// sbatch's and salloc's own options and variables, as users give them.
namespace launch {

Wishes slurm_wishes(const Words& arguments, const Environment& environment, bool interactive);

/// As Scheduler::setting_instead_of.
std::string_view setting_instead_of_slurms(const std::string& word);

}  // namespace launch
