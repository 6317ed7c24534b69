#pragma once

#include "model/plan.hpp"

namespace launch {

/// What a rank was bound to, against which its use is held. A count of 0 is not known.
struct Allotment {
  int step_ranks = 0;
  int cores = 0;
  int node_cpus = 0;  ///< Those of all the step's ranks on this node.
  IdSet numa;
  int gpus = 0;
  GpuVendor vendor = GpuVendor::nvidia;
  Words node_gpus;  ///< Those that this rank's watcher reads for the whole node.
};

}  // namespace launch
