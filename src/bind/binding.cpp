#include <algorithm>

#include "adapters/runtime/rank_environment.hpp"
#include "adapters/runtime/runtime.hpp"
#include "bind/bind.hpp"
#include "plan/gpu_mask.hpp"

namespace launch {
namespace {

/// Every rank's GPUs in local-rank order, each rank's first before any rank's second, so that device number
/// LOCAL_RANK is next to that rank's cores.
Words all_gpus(const std::vector<Words>& column) {
  Words names;
  std::size_t most = 0;
  for (const auto& own : column) most = std::max(most, own.size());
  for (std::size_t nth = 0; nth < most; ++nth) {
    for (const auto& own : column) {
      if (nth < own.size() && !contains(names, own[nth])) names.push_back(own[nth]);
    }
  }
  return names;
}

bool picks_gpu_by_local_rank(const RankSetup& setup) {
  const Runtime* runtime = find_runtime(setup.runtime);
  return runtime != nullptr && runtime->traits.picks_gpu_by_local_rank;
}

/// Adds the CPUs, memory, GPUs, NICs and threads of the rank at `row` of the table.
void add_table_row(Binding& binding, const RankSetup& setup, int row, const Environment& inherited) {
  const BindingTable& table = setup.table;
  const bool by_hand = setup.size == 0;
  if (!table.cpus.empty()) binding.cpus = table.cpus[row];
  if (!table.numa.empty()) binding.numa = table.numa[row];
  if (!table.gpus.empty()) {
    Words names = setup.placement.interleave ? all_gpus(table.gpus) : table.gpus[row];
    for (const auto& name : setup.placement.interleave ? table.spare_gpus : Words{}) names.push_back(name);
    // Intel's mask cannot reorder, so only leaving out the ranks' other GPUs makes LOCAL_RANK the right one.
    if (picks_gpu_by_local_rank(setup) && setup.placement.interleave && setup.gpu_vendor == GpuVendor::intel)
      names.resize(std::min(names.size(), table.gpus.size()));
    set_gpu_mask(binding.env, setup.gpu_vendor.value_or(GpuVendor::nvidia), names, inherited);
  }
  if (!table.nics.empty()) set_nic_variables(binding, row, setup, inherited);
  if (!by_hand) set_thread_variables(binding, setup.threads, setup, inherited);
  if (!by_hand) set_cray_nic_policy(binding, setup, inherited);
}

/// Whether the rank at `row` is to see every GPU of the node, though its own is a MIG instance.
bool would_see_other_instances(const RankSetup& setup, int row) {
  const std::vector<Words>& gpus = setup.table.gpus;
  if (setup.unbound || !setup.placement.interleave || gpus.empty()) {
    return false;
  }
  return std::any_of(gpus[row].begin(), gpus[row].end(),
                     [](const std::string& name) { return name.starts_with("MIG-"); });
}

/// Describes the rank to torch as the only one of its node, so that LOCAL_RANK is the number of its only device.
void make_own_torch_group(Binding& binding, const RankIdentity& identity) {
  binding.env.set["LOCAL_RANK"] = "0";
  binding.env.set["LOCAL_WORLD_SIZE"] = "1";
  binding.env.set["GROUP_RANK"] = std::to_string(identity.rank);
  binding.env.set["GROUP_WORLD_SIZE"] = std::to_string(identity.size);
}

Binding binding_as_set_up(const RankSetup& setup, const RankIdentity& identity, int row, const Environment& inherited) {
  Binding binding;
  set_rank_variables(binding, identity, setup, inherited);
  if (setup.placement.gpus_per_rank == 0) hide_gpus(binding.env);
  if (setup.unbound) {
    set_cray_nic_policy(binding, setup, inherited);
  } else {
    add_table_row(binding, setup, row, inherited);
  }
  // The runtime comes last, so that it can adapt the GPU masks.
  if (const Runtime* runtime = find_runtime(setup.runtime)) {
    runtime->set_rank_variables(binding, {setup, identity, row, inherited});
  }
  return binding;
}

}  // namespace

Binding binding_for(const RankSetup& setup, const RankIdentity& identity, int row, const Environment& inherited) {
  if (!would_see_other_instances(setup, row)) {
    return binding_as_set_up(setup, identity, row, inherited);
  }
  // CUDA uses only the first MIG instance of a mask. With the same mask, all ranks would have the same instance.
  RankSetup with_own_gpu = setup;
  with_own_gpu.placement.interleave = false;
  Binding binding = binding_as_set_up(with_own_gpu, identity, row, inherited);
  if (picks_gpu_by_local_rank(setup)) {
    make_own_torch_group(binding, identity);
  }
  return binding;
}

}  // namespace launch
