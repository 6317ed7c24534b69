#pragma once

#include "record/record.hpp"

/// The tasks of a run, in `launch status` and the closing lines.
namespace launch {

/// "12 of 300 done, 1 failed, 4 running, about 2m05s left".
std::string counts_text(const TaskCounts& counts, bool is_live);

/// Prints `status`, a farm's JSON document, with every task added to it.
void print_tasks_json(const RunView& view, std::string status);
void print_tasks_csv(const RunView& view);
/// A farm's counts, and a table of its failures.
std::string tasks_text(const RunView& view);

}  // namespace launch
