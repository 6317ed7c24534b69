#pragma once

#include "compose/compose.hpp"

namespace launch {

/// Refuses options that are only for a farm in any other run, and those that a farm cannot take.
void check_task_options(const Target& target);

/// A job whose ranks are workers. Where a task has ranks of its own, a second job, in the farm's files, starts those.
Composition compose_farm(const Target& target, const Layout& layout, const Booking& booking);

}  // namespace launch
