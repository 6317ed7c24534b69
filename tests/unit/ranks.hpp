#pragma once

#include "bind/bind.hpp"

namespace launch {

/// A job of one node whose ranks have these GPUs.
inline RankSetup setup_with_gpus(GpuVendor vendor, const std::string& column) {
  RankSetup setup{.table = {.gpus = parse_name_column(column)}, .gpu_vendor = vendor};
  setup.size = setup.placement.ranks = size_of(setup.table.gpus);
  return setup;
}

/// All the variables of one rank's program, in a job of one node.
inline Environment environment_of_rank(const RankSetup& setup, int rank, Environment inherited = {}) {
  const Binding binding = binding_for(setup, {rank, rank, setup.size, setup.size}, rank, inherited);
  binding.env.apply_to(inherited);
  return inherited;
}

}  // namespace launch
