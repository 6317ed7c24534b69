// What launch rerun --failed has left to do.

#pragma once

#include <string>
#include "runs/launching.hpp"
#include "work/farm/farm_job.hpp"

namespace launch {

/// The tasks of an edited list that have succeeded in the run in `directory`, as EarlierWork::skipped has them. A task
/// is known by its line, or by its row's values in the columns that both tables have. Of several equal ones, as many
/// count as have succeeded. `command` is as text_with_tokens gives it.
std::string tasks_done_before(const std::string& directory, const FarmTasks& tasks, const std::string& command);

/// Those that are not skipped.
int count_remaining(const FarmTasks& tasks);

/// As run_job, but a scheduler is asked for no more nodes than the remaining tasks can fill.
RunResult run_on_fewest_nodes(const Request& request, const JobRequest& job, const FarmTasks& tasks,
                              const RunObserver& observer, const Compose& compose);

}  // namespace launch
