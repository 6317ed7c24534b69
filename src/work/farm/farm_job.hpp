#pragma once

#include "compose/compose.hpp"
#include "work/farm/task_list.hpp"
#include "work/farm/task_options.hpp"

namespace launch {

struct FarmTasks {
  TaskOptions options;
  TaskFile file;
};

/// All the words in which a task's values are filled in, one on each line.
std::string text_with_tokens(const JobRequest& request);

/// A job whose ranks are workers. Where a task has ranks of its own, a second job, in the farm's files, starts those.
Composition compose_farm(const Target& target, const Layout& layout, const Booking& booking, const FarmTasks& tasks);

}  // namespace launch
