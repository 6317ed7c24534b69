#pragma once

#include "compose/compose.hpp"
#include "work/farm/task_list.hpp"
#include "work/farm/task_options.hpp"

namespace launch {

struct FarmTasks {
  TaskOptions options;
  TaskFile file;
};

/// A job whose ranks are workers. Where a task has ranks of its own, a second job, in the farm's files, starts those.
Composition compose_farm(const Target& target, const Layout& layout, const Booking& booking, const FarmTasks& tasks);

}  // namespace launch
