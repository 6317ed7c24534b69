#pragma once

#include "launch/model/rank_setup.hpp"
#include "launch/record/plan_json.hpp"
#include "launch/runtime/upcxx.hpp"
#include "target.hpp"

namespace launch {

/// How a job lies on its nodes.
struct Layout {
  Plan plan;
  Resources resources;
  RankSetup setup;          ///< All but how the rank is started and watched.
  std::vector<Host> hosts;  ///< With their ranks as slots.
  std::optional<ResourceSets> sets;
  Starter starter = Starter::automatic;  ///< Still automatic where that depends on finding an mpirun.
  bool is_estimate = false;
  bool in_shared_queue = false;
  Words notes;
};

Layout lay_out(const Target& target);

/// The starter that the profile names, or its scheduler's usual one. The profile's starter_args are for this one.
Starter site_starter(const Target& target);

/// The GPUs that the user insisted on for each rank.
int gpus_asked_for(const Request& request);

PlanView view_of(const Target& target, const Layout& layout);

}  // namespace launch
