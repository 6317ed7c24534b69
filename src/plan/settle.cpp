#include "plan/settle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "model/intel_tiles.hpp"
#include "plan/gpu_mask.hpp"
#include "plan/nics.hpp"
#include "plan/planner.hpp"

namespace launch {
namespace {

/// A module that the set-up loads may change whether Intel's cards or their tiles count as GPUs. By then the job has
/// its ranks, so tiles would stay idle or be shared.
void refuse_changed_hierarchy(const Node& granted, const RankSetup& setup) {
  if (!setup.rank_per_gpu || setup.placement.part_cores > 0 || granted.gpus.empty()) {
    return;
  }
  const int tiles = granted.gpus.front().tiles;
  const int gpus = size_of(granted.gpus);
  const int ranks = std::max(setup.slots, setup.placement.ranks);
  const bool has_become_tiles = gpus == ranks * tiles;
  const bool has_become_cards = gpus * tiles == ranks;
  if (tiles == 1 || (!has_become_tiles && !has_become_cards)) {
    return;
  }
  const std::string hierarchy = has_become_tiles ? "FLAT" : "COMPOSITE";
  throw Error(fmt::format("SPEC asks for a rank on each GPU, and {} were counted at submission; but in the job {} is "
                          "{}, so the node has {}",
                          ranks, hierarchy_variable, hierarchy, gpus),
              fmt::format("give --env {}={}, so that the plan counts as the job does", hierarchy_variable, hierarchy));
}

/// Most programs would fall back to the CPU or to fewer GPUs, and succeed.
void refuse_missing_gpus(const Plan& plan, const RankSetup& setup) {
  const int each = size_of(plan.ranks.front().gpus);
  if (each >= setup.asked_gpus) {
    return;
  }
  const std::string origin = setup.rank_per_gpu ? "SPEC" : "--gpus-per-rank";
  throw Error(fmt::format("{} asks for {} for each rank, but the job has {} on this node, for {}", origin,
                          count_of(setup.asked_gpus, "GPU"), count_of(size_of(plan.node.gpus), "GPU"),
                          count_of(size_of(plan.ranks), "rank")),
              "check the node's driver and what the scheduler granted, or ask for fewer GPUs");
}

}  // namespace

std::string fingerprint_of(const Node& node) {
  std::map<int, std::vector<int>> domains;
  const Core* first = nullptr;
  for (const auto& core : node.cores) {
    auto& cpus = domains[core.domain];
    cpus.insert(cpus.end(), core.cpus.begin(), core.cpus.end());
    if (first == nullptr || core.cpus.front() < first->cpus.front()) first = &core;
  }
  Words parts;
  for (auto& [id, cpus] : domains) parts.push_back(fmt::format("numa{}={}", id, IdSet(std::move(cpus)).to_string()));
  if (first != nullptr) parts.push_back("core=" + first->cpus.to_string());
  Words devices;
  for (const auto& gpu : node.gpus)
    devices.push_back(fmt::format("gpu{}={}", gpu.id, domains_of(node, gpu.near).to_string()));
  for (const auto& nic : fastest_nics(node.nics)) {
    devices.push_back(fmt::format("{}={}", nic.name, domains_of(node, nic.near).to_string()));
  }
  std::sort(devices.begin(), devices.end());
  append(parts, devices);
  return join(parts, "/");
}

Node granted_part(Node found, const Grant& grant, const RankSetup& setup) {
  for (auto& core : found.cores) {
    if (!grant.memory_nodes.empty() && !grant.memory_nodes.contains(core.domain)) core.domain = -1;
  }
  // A grant made up only of reserved CPUs shows that the profile is not this node's.
  const IdSet unreserved = grant.cpus - setup.reserved_cpus;
  Node node = restricted_to(std::move(found), unreserved.empty() ? grant.cpus : unreserved);
  node.gpus = visible_gpus(std::move(node.gpus), grant.environment, setup.gpu_vendor);
  if (setup.placement.gpus_per_rank == 0) node.gpus.clear();
  return node;
}

Plan settle(const Node& granted, const RankSetup& setup, int ranks) {
  refuse_changed_hierarchy(granted, setup);
  Placement placement = setup.placement;
  placement.ranks = ranks;
  const int cores =
      placement.part_cores > 0 ? std::min(placement.part_cores, size_of(granted.cores)) : size_of(granted.cores);
  const int gpus = size_of(granted.gpus);
  // What no longer fits is shrunk rather than refused: the job has waited for these nodes.
  if (std::int64_t{placement.cores_per_rank} * ranks > cores && !placement.oversubscribe) placement.cores_per_rank = 0;
  if (placement.gpus_per_rank.value_or(0) * (placement.oversubscribe ? 1 : ranks) > gpus)
    placement.gpus_per_rank.reset();
  if (setup.unbound) placement.oversubscribe = true;

  Plan plan = make_plan(granted, placement);
  refuse_missing_gpus(plan, setup);
  if (setup.hcas > 0) assign_hcas(plan, setup.hcas, setup.hca_policy);
  plan.notes.clear();
  const auto warn_if_short = [&](std::string_view noun, int used, int planned) {
    if (used >= planned) return;
    plan.notes.push_back(fmt::format("the plan was for {}, but the grant leaves {} for {}", count_of(planned, noun),
                                     used, count_of(ranks, "rank")));
  };
  if (!setup.unbound) warn_if_short("core", size_of(plan.node.cores) - plan.idle_cores, setup.planned_cores);
  warn_if_short("GPU", size_of(plan.node.gpus) - plan.idle_gpus, setup.planned_gpus);
  return plan;
}

void release_cores(Plan& plan, const Node& granted, const RankSetup& setup) {
  if (size_of(granted.cores) <= setup.share_cores) return;
  plan.threads = std::clamp(setup.share_cores / size_of(plan.ranks), 1, plan.threads);
  const IdSet cpus = cpus_of(granted);
  for (auto& rank : plan.ranks) {
    rank.cpus = cpus;
    rank.numa = {};
  }
  plan.notes.push_back(
      fmt::format("the scheduler does not say which {} of the node's {} are ours, so the ranks are not bound to cores; "
                  "a whole node would allow that",
                  setup.share_cores, count_of(size_of(granted.cores), "core")));
}

}  // namespace launch
