#pragma once

#include "adapters/scheduler/scheduler.hpp"
#include "adapters/scheduler/wishes.hpp"

/// sbatch's and salloc's own options and variables, as users give them.
namespace launch {

Wishes slurm_wishes(const Words& arguments, const Environment& environment, bool interactive);

/// As Scheduler::setting_instead_of.
std::string_view setting_instead_of_slurms(const std::string& word);

/// The flags for the job's name, where it is charged and queued, its mail and its time limit.
void add_slurm_labels(Command& command, const Submission& job);
/// Says whether there was any to add.
bool add_slurm_memory(Command& command, const Resources& resources);
/// The flags for its constraint, the jobs that it waits for, and its array.
void add_slurm_conditions(Command& command, const Submission& job);

}  // namespace launch
