#pragma once

#include "drive/observer.hpp"
#include "model/job.hpp"

namespace launch {

/// Runs the tasks of an array that no scheduler holds: in turn, or side by side where the job has seats for several.
std::vector<TaskGroup> run_local_array(const Job& job, const TaskArray& array, sys::SignalQueue& signals,
                                       const RunObserver& observer);

}  // namespace launch
