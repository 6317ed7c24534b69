#pragma once

#include <vector>

#include "plan/gpu_dealer.hpp"

namespace launch::placing {

/// Rules 1, 5 and 6: `share` cores of its own for each rank, as near to its GPUs as they can be.
/// Where `confined`, the GPUs were dealt so that each rank fits into their package.
std::vector<Pool> deal_cores(const CoreLayout& layout, const GpuDealer& gpus, const std::vector<GpuGroup>& groups,
                             int share, bool confined);

}  // namespace launch::placing
