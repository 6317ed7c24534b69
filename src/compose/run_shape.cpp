#include "compose/run_shape.hpp"

#include <algorithm>
#include <climits>

#include "base/limits.hpp"

namespace launch {
namespace {

void set_node_limits(RunShape& shape, const Target& target) {
  if (!target.submits()) {
    const Site& site = target.site;
    shape.most_nodes = site.named_hosts.empty() && site.allocation ? site.allocation->nodes : size_of(site.named_hosts);
  } else if (target.type.knowledge != Knowledge::guessed) {
    shape.most_nodes = target.type.nodes > 0 ? target.type.nodes : limits::hosts;
    // Any other queue gives way to one that takes the job.
    const Queue* queue =
        target.request.was_asked("queue") ? find_queue(target.machine, target.request.asks.queue) : nullptr;
    if (queue != nullptr) shape.least_nodes = std::clamp(queue->min_nodes, 1, shape.nodes);
    if (queue != nullptr && queue->max_nodes > 0) shape.most_nodes = std::min(shape.most_nodes, queue->max_nodes);
  }
  shape.most_nodes = std::max(shape.most_nodes, shape.nodes);
}

}  // namespace

RunShape shape_of(const Target& target, const Layout& layout, const Job& job) {
  const JobRequest& request = target.request;
  const Resources& resources = layout.resources;
  const SiteRules& rules = target.machine.rules;
  const RuntimeTraits& runtime = target.runtime->traits;
  const auto narrowed = [](std::int64_t mib) { return static_cast<int>(std::min<std::int64_t>(mib, INT_MAX)); };
  const bool knows_node = target.type.knowledge != Knowledge::guessed;
  const bool has_shares = !rules.whole_nodes_only && (rules.shared_queue.empty() || !request.was_asked("queue"));
  RunShape shape{.takes_advice = request.traits.is_plain() && job.steps.size() == 1 && layout.parts.empty() &&
                                 !layout.sets && runtime.has_ranks && !runtime.sizes_itself &&
                                 !request.around.valgrind && request.shape.threads_per_core < 2,
                 .findings_seconds = request.output.findings_seconds,
                 .nodes = resources.nodes,
                 .ranks_per_node = resources.ranks_per_node,
                 .ranks = resources.total_ranks,
                 .memory_mib = narrowed(resources.memory_mib),
                 .is_shared = target.submits() && !resources.whole_nodes,
                 .node_cores = knows_node ? size_of(target.type.node.cores) : 0,
                 .node_memory_mib = knows_node ? narrowed(memory_mib_of(target.type.node)) : 0,
                 .can_share = !target.submits() || !resources.whole_nodes || has_shares,
                 .can_ask_memory = target.submits() && rules.schedules_memory != false,
                 .asks_memory = request.asks.memory_mib > 0 || request.asks.memory_per_cpu_mib > 0,
                 .pins_threads = request.shape.pin_threads,
                 .shows_all_gpus = layout.setup.placement.interleave,
                 .has_binder = !request.around.wrapper.empty() && contains(Words{"numactl", "taskset", "hwloc-bind"},
                                                                           base_name(request.around.wrapper.front()))};
  set_node_limits(shape, target);
  return shape;
}

}  // namespace launch
