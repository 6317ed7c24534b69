#include "compose/share.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace launch {
namespace {

/// Many tasks of one process each, of whose size the user has said nothing. A whole node for each would mostly be idle.
bool is_array_of_single_ranks(const Target& target) {
  const JobRequest& request = target.request;
  const Spec& spec = request.spec;
  const bool is_one_rank =
      spec.nodes == 1 && spec.ranks == 1 && spec.per == RanksPer::number && !contains(spec.text, "/");
  const bool has_own_wish = target.wishes.gpus || target.wishes.left_out.contains(Extra::exclusive) ||
                            target.wishes.left_out.contains(Extra::cpus) || request.shape.all_gpus_visible;
  return target.submits() && !request.asks.array.empty() && is_one_rank && !has_own_wish && request.shape.bind &&
         target.runtime == &plain_runtime();
}

/// What the ranks need, whatever the site gives out.
Share wanted_share(const Target& target, const NodeUse& use) {
  const JobRequest& request = target.request;
  const int divisor = request.spec.node_divisor;
  Share share{.cores = use.usable_cores / divisor,
              .gpus = divisor > 1 ? use.part_gpus : use.usable_gpus,
              .usable_cores = use.usable_cores};
  const bool names_gpus = request.origins.contains("gpus-per-rank") && request.shape.gpus_per_rank > 0;
  const bool is_sized = request.shape.cores_per_rank > 0 || names_gpus;
  if (divisor > 1 || (!is_sized && !is_array_of_single_ranks(target))) return share;

  share.gpus_each = use.gpus_per_rank.value_or(std::min(1, use.gpus));
  const int all_gpus = std::max(1, use.gpus + target.type.other_gpus);
  share.cores_each = request.shape.cores_per_rank > 0 ? request.shape.cores_per_rank
                                                      : std::max(1, use.usable_cores * share.gpus_each / all_gpus);
  share.cores = std::min(use.usable_cores, use.ranks * share.cores_each);
  share.gpus = std::min(use.gpus, use.ranks * share.gpus_each);
  share.is_default = !is_sized;
  if (share.is_default)
    share.note =
        "each task of the array gets part of a node; --cores-per-rank, --gpus-per-rank and --mem set its size, and "
        "SPEC 1/1 takes a whole one";
  return share;
}

/// The least share of the site's shared queue that holds `share`.
Share as_sold(const Target& target, Share share, const NodeUse& use) {
  share.in_shared_queue = true;
  const Queue* queue = find_queue(target.machine, target.machine.rules.shared_queue);
  if (queue == nullptr || queue->cpus_per_gpu == 0 || use.gpus == 0) return share;
  const JobRequest::Asks& asks = target.request.asks;
  const int threads = target.type.node.cores.front().cpus.size();
  const auto gpus_for = [&](std::int64_t wanted, int each) {
    return each == 0 ? 0 : static_cast<int>(std::min<std::int64_t>(use.gpus, (wanted + each - 1) / each));
  };
  const std::int64_t cpus = std::int64_t{share.cores} * threads;
  share.gpus = std::max({share.gpus, gpus_for(cpus, queue->cpus_per_gpu),
                         gpus_for(asks.memory_mib + asks.memory_per_cpu_mib * cpus, queue->memory_mib_per_gpu)});
  share.cores = share.gpus * queue->cpus_per_gpu / threads;
  share.is_exact = true;
  return share;
}

/// Where a site has a queue for shares, its other queues give out whole nodes.
bool fits_shared_queue(const Target& target, const Share& share, const NodeUse& use) {
  const JobRequest& request = target.request;
  const std::string& queue = target.machine.rules.shared_queue;
  return !request.where.interactive && (request.asks.qos.empty() || request.asks.qos == queue) &&
         (request.asks.queue == queue || !request.was_asked("queue")) && request.spec.nodes == 1 &&
         2 * share.cores <= size_of(target.type.node.cores) && 2 * share.gpus <= use.gpus;
}

}  // namespace

Share choose_share(const Target& target, const NodeUse& use) {
  const SiteRules& rules = target.machine.rules;
  const bool is_guessed = target.type.knowledge == Knowledge::guessed;
  Share share = wanted_share(target, use);
  const Queue* named = target.submits() && target.request.was_asked("queue")
                           ? find_queue(target.machine, target.request.asks.queue)
                           : nullptr;
  const bool is_shared = named != nullptr && named->is_shared;
  const bool wants_part = target.place.scheduler() != nullptr &&
                          (share.cores < use.usable_cores ||
                           (is_guessed && !target.site.allocation && (share.cores_each > 0 || is_shared)));
  const bool step_divides =
      target.site.allocation && target.starter != nullptr && target.starter->traits.divides_any_node;
  share.is_whole = !wants_part || (rules.whole_nodes_only && !is_shared && !step_divides);
  if (target.submits() && !rules.shared_queue.empty() && !share.is_whole && !is_shared) {
    Share sold = as_sold(target, share, use);
    if (fits_shared_queue(target, sold, use)) return sold;
    share.is_whole = true;
  }
  if (!share.is_whole) return share;

  // A default gives way: the task's rank gets all that it is charged for.
  if (share.is_default)
    share.note = wants_part ? "this queue gives out whole nodes, so each task of the array is charged for one; --grid "
                              "packs tasks into one job"
                            : "";
  // The planner speaks of what is idle in any other case.
  if (wants_part && target.submits() && target.request.spec.node_divisor > 1) {
    const std::string gpus =
        share.gpus < use.gpus ? fmt::format(" and {} of {}", use.gpus - share.gpus, count_of(use.gpus, "GPU")) : "";
    share.note =
        fmt::format("this queue gives out whole nodes, so {} of {}{} are idle and charged; SPEC 1 uses them all",
                    use.usable_cores - share.cores, count_of(use.usable_cores, "core"), gpus);
  }
  share.cores = use.usable_cores;
  share.gpus = use.usable_gpus;
  return share;
}

Resources resources_for(const Target& target, const Share& share, const Resources& counts, std::int64_t memory_mib) {
  const JobRequest& request = target.request;
  const auto& allocation = target.site.allocation;
  const int ranks = counts.ranks_per_node;
  const int threads = target.type.threads_per_core;
  const bool knows_cpus = target.type.knowledge != Knowledge::guessed ||
                          (allocation && allocated_cpus(*allocation, request.spec) > 0) ||
                          request.shape.cores_per_rank > 0;
  Resources resources = counts;
  resources.whole_nodes = share.is_whole;
  if (knows_cpus) {
    resources.cpus_per_rank = std::max(1, share.cores / ranks * threads);
    resources.node_cpus = share.usable_cores * threads;
    if (share.is_exact) resources.exact_cpus = share.cores * threads;
    resources.overcommit = ranks > std::max(1, share.cores) * threads;
  }
  if (target.type.request_gpus && (!allocation || allocation->gpus_per_node > 0)) resources.gpus_per_node = share.gpus;
  resources.gpu_type = target.type.gpu_type.empty() ? request.asks.gpu_type : target.type.gpu_type;

  const Extras& left_out = request.asks.left_out;
  resources.memory_per_cpu_mib = request.asks.memory_per_cpu_mib;
  resources.memory_mib =
      request.asks.memory_mib + resources.memory_per_cpu_mib * ranks * std::max(1, resources.cpus_per_rank);
  const bool is_fraction = !share.is_whole && share.cores_each == 0;
  if (resources.memory_mib == 0 && is_fraction && target.machine.rules.schedules_memory == true &&
      !left_out.contains(Extra::memory))
    resources.memory_mib = memory_mib;
  if (target.submits() && left_out.contains(Extra::cpus)) resources.cpus_per_rank = 0;
  return resources;
}

}  // namespace launch
