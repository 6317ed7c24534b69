#pragma once

#include "compose/target.hpp"

namespace launch {

/// Refuses a word of --scheduler-arg or a scheduler's variable that would not take effect, or that launch could not
/// follow.
void check_scheduler_args(const Target& target);

/// The part of that which is about a word that is no option.
void refuse_stray_scheduler_args(const JobRequest& request, const Scheduler& scheduler);

}  // namespace launch
