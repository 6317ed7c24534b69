#include "plan/free_part.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "plan/planner.hpp"

namespace launch {
namespace {

/// Two runs may know one GPU by different names. The instances of one card have one address.
std::string gpu_identity(const Gpu& gpu) { return gpu.pci.empty() || gpu.id.starts_with("MIG-") ? gpu.id : gpu.pci; }

/// The least used `items`: at least `wanted`, and all that are used no more than those. Sets `is_shared` if one is
/// used.
template <typename Item, typename Holds>
std::vector<Item> least_used(std::vector<Item> items, int wanted, const std::vector<Hold>& others, Holds holds,
                             bool& is_shared) {
  if (wanted == 0 || wanted >= size_of(items)) return items;
  const auto users = [&](const Item& item) {
    return std::count_if(others.begin(), others.end(), [&](const Hold& other) { return holds(other, item); });
  };
  std::vector<std::ptrdiff_t> counts;
  std::transform(items.begin(), items.end(), std::back_inserter(counts), users);
  std::sort(counts.begin(), counts.end());
  is_shared = counts[wanted - 1] > 0;
  std::erase_if(items, [&](const Item& item) { return users(item) > counts[wanted - 1]; });
  return items;
}

}  // namespace

Hold hold_of(const Plan& plan) {
  Hold hold;
  for (const auto& rank : plan.ranks) {
    hold.cpus.insert(rank.cpus);
    for (const auto& gpu : rank.gpus) {
      const std::string name = gpu_identity(gpu);
      if (!contains(hold.gpus, name)) hold.gpus.push_back(name);
    }
  }
  return hold;
}

Plan on_free_part(const Node& node, const Placement& placement, Plan plan, const std::vector<Hold>& others) {
  if (others.empty()) return plan;
  const int cores = size_of(plan.node.cores) - plan.idle_cores;
  const int gpus = size_of(plan.node.gpus) - plan.idle_gpus;
  bool shares_cores = false;
  bool shares_gpus = false;
  IdSet cpus;
  const auto holds_core = [](const Hold& other, const Core& core) { return other.cpus.intersects(core.cpus); };
  const auto holds_gpu = [](const Hold& other, const Gpu& gpu) { return contains(other.gpus, gpu_identity(gpu)); };
  for (const auto& core : least_used(node.cores, cores, others, holds_core, shares_cores)) cpus.insert(core.cpus);
  Node free = restricted_to(node, cpus);
  free.gpus = least_used(node.gpus, gpus, others, holds_gpu, shares_gpus);

  Placement within = placement;
  within.part_cores = cores;
  within.part_gpus = gpus;
  Plan moved = make_plan(std::move(free), within);
  moved.notes = std::move(plan.notes);
  if (shares_cores || shares_gpus) {
    moved.notes.push_back(fmt::format(
        "your other runs leave too few {} free, so this one shares the least used; launch list --running shows them",
        shares_cores && shares_gpus ? "cores and GPUs"
        : shares_cores              ? "cores"
                                    : "GPUs"));
  }
  return moved;
}

}  // namespace launch
