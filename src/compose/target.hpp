#pragma once

#include <optional>
#include <vector>

#include "adapters/runtime/runtime.hpp"
#include "adapters/scheduler/scheduler.hpp"
#include "adapters/starter/starter.hpp"
#include "compose/place.hpp"
#include "model/job.hpp"
#include "model/site.hpp"

namespace launch {

/// Where a job goes, and what runs it: the choices that follow from a request at a site.
struct Target {
  const Site& site;
  JobRequest request;  ///< The user's, with its runtime's shape, its container engine and `wishes` filled in.
  Place place;
  Wishes wishes;
  Words overruled_variables;  ///< The scheduler must not see them.
  Machine machine;            ///< The site's, with the queues and rules that its scheduler told of.
  NodeType type;
  const Runtime* runtime = nullptr;
  const Starter* starter = nullptr;       ///< Null where that depends on finding an mpirun.
  const Starter* site_starter = nullptr;  ///< The one that the profile's starter_args are for.
  bool leaves_queue_open = false;         ///< The site may pick another than the one that the job is sized for.
  Words notes;
  Words warnings;

  bool submits() const { return place.submits(); }
  /// Every rank runs on this machine.
  bool is_here() const { return place.is_here(); }
};

/// The result refers to `site`. Throws Error for a request that cannot be met there.
Target choose_target(const JobRequest& request, const Site& site);

/// The target of a plainer request.
Target giving_way(Target target, const Concessions& concessions);

/// The CPUs that each of a step's nodes is sure to have; 0 where unknown.
int allocated_cpus(const Allocation& allocation, const Spec& spec);

}  // namespace launch
