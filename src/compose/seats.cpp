#include "compose/seats.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"

namespace launch {
namespace {

/// How many tasks like `single` one node has room for.
int room_on_node(const Target& target, const Layout& single) {
  const JobRequest& request = target.request;
  const int ranks = single.resources.ranks_per_node;
  const bool knows_cores = target.type.knowledge != Knowledge::guessed;
  const int allocated =
      target.site.allocation ? allocated_cpus(*target.site.allocation, request.spec) / target.type.threads_per_core : 0;
  const int cores = allocated > 0 ? allocated : knows_cores ? size_of(target.type.node.cores) : 1;
  int room = request.shape.oversubscribe ? limits::ranks_per_node / ranks
                                         : cores / (ranks * std::max(1, request.shape.cores_per_rank));
  if (request.spec.node_divisor > 1) room = std::min(room, request.spec.node_divisor);
  // Tasks that name no GPUs may not use them, so those do not limit them.
  if (asks_for_gpus(request.spec, request.shape) && !request.shape.oversubscribe)
    room = std::min(room, size_of(target.type.node.gpus) / (ranks * std::max(1, gpus_asked_for(request))));
  return std::max(1, room);
}

Target with_more_ranks(Target target, const Layout& single, int tasks) {
  JobRequest& request = target.request;
  if (request.spec.node_divisor > 1 && !single.plan.shares_cores) {
    const RankPlan& rank = single.plan.ranks.front();
    request.shape.cores_per_rank = rank.cores;
    if (size_of(rank.gpus) * single.resources.ranks_per_node * tasks <= size_of(target.type.node.gpus))
      request.shape.gpus_per_rank = size_of(rank.gpus);
  }
  request.spec = {
      .nodes = single.resources.nodes, .ranks = single.resources.ranks_per_node * tasks, .text = request.spec.text};
  request.shape.total_ranks = 0;
  std::vector<Host> hosts = target.place.hosts();
  for (auto& host : hosts) host.slots = 0;
  target.place = target.place.with_hosts(std::move(hosts));
  return target;
}

}  // namespace

Layout group_layout(const Layout& slots, int ranks, int ranks_per_node, Seating seating) {
  Layout group = slots;
  Resources& resources = group.resources;
  resources.nodes = seating.nodes = (ranks + ranks_per_node - 1) / ranks_per_node;
  resources.ranks_per_node = seating.slots = ranks_per_node;
  resources.total_ranks = group.setup.size = ranks;
  // Each step is given its whole nodes, so that every group settles the same plan there.
  resources.whole_nodes = true;
  resources.cpus_per_rank = 0;
  group.setup.slots = slots.resources.ranks_per_node;
  group.hosts.resize(std::min(size_of(group.hosts), resources.nodes));
  int left = ranks;
  for (auto& host : group.hosts) left -= host.slots = std::min(left, ranks_per_node);
  group.seating = seating;
  return group;
}

Layout seat_array(const Target& target, Layout single, const std::function<Layout(const Target&)>& lay_out_slots) {
  const JobRequest& request = target.request;
  const int wanted = std::min(request.asks.array.at_once, request.asks.array.count());
  if (wanted < 2 || target.submits()) return single;
  const RuntimeTraits& runtime = target.runtime->traits;
  const StarterTraits* starter = target.is_here() || target.starter == nullptr ? nullptr : &target.starter->traits;
  const Resources resources = single.resources;
  Layout layout = single;
  int groups = 1;
  if (!runtime.has_ranks || (starter != nullptr && starter->queues_steps && !resources.whole_nodes)) {
    // Nothing is bound, or the scheduler finds each step its cores.
    layout.seating.groups = groups = wanted;
  } else if (runtime.runs_tasks && request.parts.empty() && single.setup.placement.ranks > 0) {
    const bool reaches_nodes =
        target.site.allocation && !request.names_hosts() && starter != nullptr && starter->reaches_other_nodes;
    const int node_groups = reaches_nodes ? std::clamp(target.site.allocation->nodes / resources.nodes, 1, wanted) : 1;
    const bool may_share_nodes = starter == nullptr || starter->takes_nodes || !starter->reaches_other_nodes;
    const int each =
        may_share_nodes ? std::min(room_on_node(target, single), (wanted + node_groups - 1) / node_groups) : 1;
    groups = std::min(wanted, node_groups * each);
    const Seating seating{.groups = groups, .node_groups = node_groups, .nodes = resources.nodes};
    layout.seating = seating;
    if (each > 1)
      layout = group_layout(lay_out_slots(with_more_ranks(target, single, each)), resources.total_ranks,
                            resources.ranks_per_node, seating);
  }
  if (groups == 1) layout = std::move(single);
  if (groups < wanted)
    layout.notes.push_back(fmt::format(
        "the array may run {} tasks at once, but {}", wanted,
        groups == 1 ? "they do not fit side by side, so they run in turn" : fmt::format("only {} fit", groups)));
  return layout;
}

}  // namespace launch
