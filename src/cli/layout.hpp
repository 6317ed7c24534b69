#pragma once

#include "launch/model/rank_setup.hpp"
#include "launch/record/plan_json.hpp"
#include "launch/runtime/upcxx.hpp"
#include "target.hpp"

namespace launch {

Layout lay_out(const Target& target);

/// The GPUs that the user insisted on for each rank.
int gpus_asked_for(const Request& request);

PlanView view_of(const Target& target, const Layout& layout);

}  // namespace launch
