#include "plan/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/units.hpp"
#include "plan/core_dealer.hpp"
#include "plan/nics.hpp"

namespace launch {
namespace {

using namespace placing;

/// Each rank's cores and GPUs.
struct Shares {
  std::vector<Pool> cores;
  std::vector<GpuGroup> gpus;
};

int gpus_for_each(const Node& node, const Placement& placement) {
  const int gpus = size_of(node.gpus);
  if (!placement.gpus_per_rank) {
    // A CUDA process can use only one MIG instance.
    const auto is_instance = [](const Gpu& gpu) { return gpu.id.starts_with("MIG-"); };
    if (std::any_of(node.gpus.begin(), node.gpus.end(), is_instance)) return 1;
    return gpus == 0 ? 0 : std::max(1, gpus / placement.ranks);
  }
  const int each = *placement.gpus_per_rank;
  if (each > gpus || (each * placement.ranks > gpus && !placement.oversubscribe)) {
    throw Error(
        fmt::format("{} with {} each cannot fit on {}", count_of(placement.ranks, "rank"), count_of(each, "GPU"),
                    count_of(gpus, "GPU")),
        each > gpus ? "lower --gpus-per-rank" : "lower --gpus-per-rank, run fewer ranks, or add --oversubscribe");
  }
  return each;
}

/// Refuses what cannot fit, and says whether ranks have to share cores.
bool must_share_cores(int cores, const Placement& placement) {
  const std::int64_t wanted = std::int64_t{placement.ranks} * std::max(1, placement.cores_per_rank);
  if (wanted <= cores) return false;
  if (placement.oversubscribe) return true;
  if (placement.cores_per_rank > 1) {
    throw Error(fmt::format("{} with {} each cannot fit on {}", count_of(placement.ranks, "rank"),
                            count_of(placement.cores_per_rank, "core"), count_of(cores, "core")),
                "lower --cores-per-rank, run fewer ranks per node, or add --oversubscribe");
  }
  if (wanted <= std::int64_t{cores} * placement.max_ranks_per_core) return true;
  throw Error(fmt::format("{} cannot fit on {}", count_of(placement.ranks, "rank"), count_of(cores, "core")),
              fmt::format("run at most {}, or add --oversubscribe", cores * placement.max_ranks_per_core));
}

Shares share_cores(const CoreLayout& layout, const GpuDealer& gpus, const Placement& placement) {
  const int cores = size_of(layout.cores);
  const int share = std::clamp(placement.cores_per_rank, 1, cores);
  const auto pieces = layout.tree.carve(all_positions(cores), cores / share, share);
  Shares shares{{}, gpus.deal_out(std::nullopt)};
  for (int rank = 0; rank < placement.ranks; ++rank)
    shares.cores.push_back(pieces[rank * pieces.size() / placement.ranks]);
  return shares;
}

bool all_inside_one_domain(const CoreLayout& layout, const std::vector<Pool>& held) {
  return std::all_of(held.begin(), held.end(), [&](const Pool& cores) {
    const int domain = layout.cores[cores.front()].domain;
    return domain >= 0 &&
           std::all_of(cores.begin(), cores.end(), [&](int c) { return layout.cores[c].domain == domain; });
  });
}

/// Rule 4: how large the share is.
Shares divide_cores(const CoreLayout& layout, const GpuDealer& gpus, const Placement& placement) {
  const bool fixed = placement.cores_per_rank > 0;
  int largest = fixed ? placement.cores_per_rank : size_of(layout.cores) / placement.ranks;
  const bool confined = fixed ? gpus.can_confine(largest) : placement.ranks > 1 && gpus.can_confine(1);
  while (confined && !gpus.can_confine(largest)) --largest;
  const auto attempt = [&](int share) {
    Shares shares{{}, gpus.deal_out(confined ? std::optional(share) : std::nullopt)};
    shares.cores = deal_cores(layout, gpus, shares.gpus, share, confined);
    return shares;
  };

  Shares best = attempt(largest);
  if (fixed || placement.ranks == 1 || all_inside_one_domain(layout, best.cores)) return best;
  std::map<int, int> domain_cores;
  for (const auto& core : layout.cores) domain_cores[core.domain] += core.domain >= 0 ? 1 : 0;
  for (int share = largest - 1; 8 * share >= 7 * largest; --share) {
    int places = 0;
    for (const auto& [domain, cores] : domain_cores) places += cores / share;
    if (places < placement.ranks) continue;
    if (Shares smaller = attempt(share); all_inside_one_domain(layout, smaller.cores)) return smaller;
  }
  return best;
}

void interleave(std::vector<RankPlan>& ranks) {
  std::vector<std::vector<RankPlan>> by_gpu;
  for (auto& rank : ranks) {
    if (by_gpu.empty() || by_gpu.back().front().gpus.front().id != rank.gpus.front().id) by_gpu.emplace_back();
    by_gpu.back().push_back(std::move(rank));
  }
  std::stable_sort(by_gpu.begin(), by_gpu.end(), [](const auto& a, const auto& b) { return a.size() > b.size(); });
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = std::move(by_gpu[i % by_gpu.size()][i / by_gpu.size()]);
}

/// Intel's mask cannot reorder GPUs. So for programs that pick a GPU by local rank, the ranks take the GPUs' order.
void order_by_gpu(std::vector<RankPlan>& ranks) {
  const auto number = [](const RankPlan& rank) { return fraction(rank.gpus.front().id); };
  std::stable_sort(ranks.begin(), ranks.end(), [&](const auto& a, const auto& b) { return number(a) < number(b); });
}

int threads_for_each(const Plan& plan, const Placement& placement) {
  if (placement.threads_per_core == 0) return plan.ranks.front().cores;
  // On a hybrid CPU, only some cores have several hardware threads.
  const auto has_fewer = [](const RankPlan& a, const RankPlan& b) { return a.cpus.size() < b.cpus.size(); };
  return std::min_element(plan.ranks.begin(), plan.ranks.end(), has_fewer)->cpus.size();
}

/// The nearest other than `wanted`, which is less than `total`.
int divisor_near(int total, int wanted) {
  for (int step = 1;; ++step) {
    if (total % (wanted + step) == 0) return wanted + step;
    if (wanted > step && total % (wanted - step) == 0) return wanted - step;
  }
}

/// One line for whatever is idle or shared, with a way out.
void add_notes(Plan& plan, const Placement& placement, int gpus_each) {
  const int cores = size_of(plan.node.cores);
  const int gpus = size_of(plan.node.gpus);
  Words facts;
  Words ways_out;
  if (plan.shares_cores) {
    facts.push_back(fmt::format("{} share {}", count_of(placement.ranks, "rank"), count_of(cores, "core")));
    ways_out.push_back(fmt::format("for timings run at most {}", count_of(cores / plan.ranks[0].cores, "rank")));
  }
  const bool shares_gpus = placement.ranks * gpus_each > gpus;
  if (shares_gpus)
    facts.push_back(
        fmt::format("{} share {}", count_of(placement.ranks, "rank"), count_of(gpus - plan.idle_gpus, "GPU")));
  if (plan.idle_gpus > 0) facts.push_back(fmt::format("{} of {} GPUs idle", plan.idle_gpus, gpus));
  if (plan.idle_cores > 0) facts.push_back(fmt::format("{} of {} cores idle", plan.idle_cores, cores));
  if (facts.empty()) return;

  if ((shares_gpus || plan.idle_gpus > 0) && placement.gpus_per_rank && placement.ranks <= gpus) {
    ways_out.emplace_back("change --gpus-per-rank");
  } else if (shares_gpus || plan.idle_gpus > 0) {
    ways_out.push_back(fmt::format("{} per node would match the GPUs", count_of(gpus, "rank")));
  }
  if (plan.idle_cores > 0 && placement.cores_per_rank > 0) {
    ways_out.emplace_back("change --cores-per-rank");
  } else if (plan.idle_cores >= placement.ranks && gpus_each > 0) {
    ways_out.emplace_back("ranks stay next to their GPUs, and --no-gpu would free them");
  } else if (plan.idle_cores > 0 && ways_out.empty()) {
    const int even = divisor_near(cores, placement.ranks);
    ways_out.push_back(fmt::format("{} per node would use every core", count_of(even, "rank")));
  }
  plan.notes.push_back(fmt::format("{}; {}", join(facts, ", "), join(ways_out, "; ")));
}

}  // namespace

Plan make_plan(Node node, const Placement& placement) {
  if (placement.gpus_per_rank == 0) node.gpus.clear();
  if (node.cores.empty())
    throw Error("no usable core was found", "check the CPU mask, and the profile's reserved cores");
  if (placement.part_cores > 0) node = part_of(node, placement.part_cores, placement.part_gpus);
  node.nics = fastest_nics(std::move(node.nics));

  Plan plan{.node = std::move(node)};
  const CoreLayout layout(plan.node);
  const int gpus_each = gpus_for_each(plan.node, placement);
  const GpuDealer gpus(layout, plan.node.gpus, placement.ranks, gpus_each);
  plan.shares_cores = must_share_cores(size_of(layout.cores), placement);
  const Shares shares =
      plan.shares_cores ? share_cores(layout, gpus, placement) : divide_cores(layout, gpus, placement);

  const std::int64_t memory_mib = memory_mib_of(plan.node) / placement.ranks;
  std::vector<bool> core_used(layout.cores.size());
  std::vector<bool> gpu_used(plan.node.gpus.size());
  plan.ranks.reserve(placement.ranks);
  for (int i = 0; i < placement.ranks; ++i) {
    RankPlan rank{.cores = size_of(shares.cores[i]), .memory_mib = memory_mib};
    std::vector<int> cpus;
    for (const int position : shares.cores[i]) {
      const Core& core = layout.cores[position];
      const int most = placement.threads_per_core > 0 ? placement.threads_per_core : core.cpus.size();
      std::copy_n(core.cpus.begin(), std::min(most, core.cpus.size()), std::back_inserter(cpus));
      if (core.domain >= 0) rank.numa.insert(core.domain);
      core_used[position] = true;
    }
    rank.cpus = IdSet(std::move(cpus));
    for (const GpuPosition position : shares.gpus[i]) {
      rank.gpus.push_back(gpus.gpu(position));
      gpu_used[static_cast<int>(position)] = true;
    }
    plan.ranks.push_back(std::move(rank));
  }
  plan.idle_cores = static_cast<int>(std::count(core_used.begin(), core_used.end(), false));
  plan.idle_gpus = static_cast<int>(std::count(gpu_used.begin(), gpu_used.end(), false));
  assign_nics(plan);
  plan.threads = threads_for_each(plan, placement);
  if (const int quota = plan.node.cpu_quota; quota > 0 && std::max(1, quota / placement.ranks) < plan.threads) {
    plan.threads = std::max(1, quota / placement.ranks);
    plan.notes.push_back(fmt::format("the CPU quota here is {}, so each rank gets {}", count_of(quota, "CPU"),
                                     count_of(plan.threads, "thread")));
  }
  if (placement.interleave && gpus_each > 0 && plan.node.gpus.front().vendor == GpuVendor::intel) {
    order_by_gpu(plan.ranks);
  }
  if (placement.interleave && gpus_each == 1 && placement.ranks > size_of(plan.node.gpus)) interleave(plan.ranks);
  add_notes(plan, placement, gpus_each);
  return plan;
}

Node part_of(const Node& node, int cores, int gpus) {
  cores = std::min(cores, size_of(node.cores));
  gpus = std::min(gpus, size_of(node.gpus));
  RankPlan whole = make_plan(node, {.cores_per_rank = cores, .gpus_per_rank = gpus}).ranks.front();
  Node part = restricted_to(node, whole.cpus);
  part.gpus = std::move(whole.gpus);
  return part;
}

int ranks_per_node(const Node& node, RanksPer per) {
  IdSet packages;
  switch (per) {
    case RanksPer::gpu:
      if (node.gpus.empty()) {
        throw Error("RANKS is gpu, but the node has no usable GPU",
                    "give a number, or check --no-gpu and the GPU mask");
      }
      return size_of(node.gpus);
    case RanksPer::numa:
      return std::max(1, size_of(node.domains));
    case RanksPer::socket:
      for (const auto& core : node.cores) packages.insert(core.package);
      return packages.size();
    default:
      return size_of(node.cores);
  }
}

}  // namespace launch
