#pragma once

#include <functional>

#include "drive/observer.hpp"
#include "record/record.hpp"
#include "runs/output.hpp"
#include "usage/metric.hpp"

/// What has become of the tasks of a farm.
namespace launch {

/// As a farm's driver last counted them. It costs one small file.
std::optional<TaskCounts> task_progress(const Record& record);

struct TaskSummary {
  TaskCounts counts;
  std::vector<TaskRow> failures;  ///< The lowest ones, with their values and statuses.
};

/// From its journals.
TaskSummary summarize_tasks(const RunView& view, int most_failures);

/// As TaskHistory::each_row. The figure is that of a task's last try.
void each_task_row(const RunView& view, const Metric* metric, const std::function<void(const TaskRow&)>& take);

/// Prints what one task has written so far; or with none, what each failed task has, under a heading.
void print_farm_logs(const RunView& view, const LogChoice& choice, Relay& relay);

/// Those that have succeeded, as EarlierWork::skipped has them. Nothing where that is all of them.
std::optional<std::string> tasks_to_skip(const Record& record);

/// By the first million tasks.
std::vector<SlowNode> slow_nodes_of(const RunView& view);

}  // namespace launch
