#pragma once

#include "record/record.hpp"

/// Runs, in words.
namespace launch {

/// "pending (Priority), expected to start ...", with the counts of an array's tasks.
std::string progress_text(const RunView& view);
/// "failed with status 3: rank 1 on n2 exited with status 3"
std::string outcome_text(const Outcome& outcome);
/// "12s, 85% of 8 cores, peak memory 1.2 GiB": those of the figures that are known.
std::string usage_text(const Usage& usage, std::int64_t cores);
/// The tasks of an array, by how they ended. Empty for none.
std::string task_groups_table(const std::vector<TaskGroup>& groups);

/// "12 of 300 done, 1 failed, 4 running, about 2m05s left".
std::string counts_text(const TaskCounts& counts, bool is_live);

}  // namespace launch
