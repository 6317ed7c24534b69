#pragma once

#include <optional>
#include <vector>

#include "record/status_file.hpp"

namespace launch {

/// The job's account and the scheduler's verdict together. `report` is final, or absent where there is none to be had.
Outcome judge(const StatusFile& file, const std::optional<JobReport>& report);

/// Tasks of an array that ended alike.
struct TaskGroup {
  Outcome outcome;
  std::vector<int> tasks;
};

/// Adds a task to the group with its state and status.
void fold_task(std::vector<TaskGroup>& groups, int task, const Outcome& outcome);
/// The outcome of the first task that did not succeed, and how to repeat all such.
Outcome judge_array(const std::vector<TaskGroup>& groups);

}  // namespace launch
