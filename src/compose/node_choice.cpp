#include "compose/node_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"
#include "model/intel_tiles.hpp"
#include "plan/gpu_mask.hpp"

namespace launch {
namespace {

/// Whether `type` has what a constraint asks for, of the features by which the profile tells its node types apart.
bool meets(const NodeType& type, const std::string& constraint, const std::vector<NodeType>& types) {
  Words features = split(type.constraint, '&');
  for (const auto& word : split(replace_all(replace_all(replace_all(constraint, "|", "&"), "(", "&"), ")", "&"), '&')) {
    const auto has_it = [&](const NodeType& other) { return contains(split(other.constraint, '&'), trim(word)); };
    if (std::none_of(types.begin(), types.end(), has_it)) features.emplace_back(trim(word));
  }
  return satisfies(features, constraint);
}

/// A scarce node type gives way to its larger one, unless the user insists.
NodeType with_enough_nodes(Target& target, const NodeType& type) {
  const JobRequest& request = target.request;
  const auto& all = target.machine.node_types;
  const auto larger =
      std::find_if(all.begin(), all.end(), [&](const NodeType& other) { return other.name == type.larger; });
  if (!target.submits() || type.nodes == 0) return type;
  const bool is_chosen = !request.where.node_type.empty() || !request.asks.constraint.empty() || larger == all.end();
  const bool fits = request.spec.nodes <= type.nodes;
  const std::string count = fmt::format("node type {} has {}", type.name, count_of(type.nodes, "node"));
  if (!fits && is_chosen && request.asks.constraint.empty()) {
    throw Error(fmt::format("SPEC {}: {}", request.spec.text, count),
                larger == all.end() ? "ask for fewer" : "use --node-type " + larger->name);
  }
  if (is_chosen) return type;
  target.notes.push_back(
      fits ? fmt::format("{}; --node-type {} has {}, and may start sooner", count, larger->name, larger->nodes)
           : fmt::format("{}, so this job is for node type {}", count, larger->name));
  if (!fits && request.spec.nodes > larger->nodes && larger->nodes > 0)
    throw Error(
        fmt::format("SPEC {}: node type {} has {}", request.spec.text, larger->name, count_of(larger->nodes, "node")),
        "ask for fewer");
  return fits ? type : *larger;
}

/// The profile's queue that the user has named, or that our allocation is in.
const Queue* named_queue(const Target& target) {
  if (target.site.allocation) return find_queue(target.machine, target.site.allocation->partition);
  return target.request.was_asked("queue") ? find_queue(target.machine, target.request.asks.queue) : nullptr;
}

NodeType from_profile(const Target& target) {
  const JobRequest& request = target.request;
  const auto& all = target.machine.node_types;
  std::vector<NodeType> types = all;
  if (!request.where.node_type.empty()) {
    Words names;
    for (const auto& type : all) names.push_back(type.name);
    types = {
        all[from_origin(request.origin_of("node-type"), [&] { return parse_choice(request.where.node_type, names); })]};
  }
  std::erase_if(types, [&](const NodeType& type) { return !meets(type, request.asks.constraint, all); });
  if (types.empty()) {
    throw Error(fmt::format("{}: {} fits no node type that may be used", request.origin_of("constraint"),
                            in_quotes(request.asks.constraint)),
                "launch platform show lists their constraints");
  }
  const auto narrow = [&](bool applies, const auto& suits) {
    if (applies && std::any_of(types.begin(), types.end(), suits)) std::erase_if(types, std::not_fn(suits));
  };
  narrow(!request.asks.gpu_type.empty(), [&](const NodeType& type) { return type.gpu_type == request.asks.gpu_type; });
  const Queue* queue = named_queue(target);
  narrow(queue != nullptr, [&](const NodeType& type) { return type.name == queue->node_type; });
  narrow(!request.asks.queue.empty(), [&](const NodeType& type) { return type.queue == request.asks.queue; });
  narrow(request.shape.gpu == false || request.shape.gpus_per_rank == 0,
         [](const NodeType& type) { return type.node.gpus.empty(); });
  // The user's constraint replaces the type's, so the job may get any of them, and has to fit the smallest.
  const bool may_get_any = !request.asks.constraint.empty() && types.size() < all.size();
  const auto gpu_memory = [](const NodeType& type) {
    return type.node.gpus.empty() ? 0 : type.node.gpus.front().memory_mib;
  };
  return !may_get_any ? types.front()
                      : *std::min_element(types.begin(), types.end(),
                                          [&](const auto& a, const auto& b) { return gpu_memory(a) < gpu_memory(b); });
}

/// A node of which we know no more than the allocation's counts, or the request's own.
NodeType guess(const Target& target) {
  const JobRequest& request = target.request;
  const Spec& spec = request.spec;
  const int cpus = target.site.allocation ? allocated_cpus(*target.site.allocation, spec) : 0;
  const int gpus = target.site.allocation ? target.site.allocation->gpus_per_node.value_or(0) : 0;
  const int domains = target.site.numa_domains;
  const bool can_count = domains > 0 || spec.per == RanksPer::number || spec.per == RanksPer::slot ||
                         (spec.per == RanksPer::core && cpus > 0) || (spec.per == RanksPer::gpu && gpus > 0);
  if (!can_count || (spec.node_divisor > 1 && cpus == 0)) {
    throw Error(fmt::format("SPEC {} depends on the nodes' hardware, which platform {} does not know", spec.text,
                            target.machine.name),
                "give numbers and --cores-per-rank, or make a profile with: launch platform capture");
  }
  const int wanted_gpus =
      request.shape.gpus_per_rank.value_or(request.shape.gpu == true || !request.asks.gpu_type.empty() ? 1 : 0) *
      spec.ranks;
  const int cores = cpus > 0 ? cpus : std::max(domains, spec.ranks) * std::max(1, request.shape.cores_per_rank);
  return {.name = "node",
          .node = estimated_node(domains, std::min(cores, limits::os_id), 1,
                                 gpus > 0 ? gpus : std::min(wanted_gpus, limits::ranks_per_node), 0),
          .knowledge = Knowledge::guessed};
}

/// `wanted`, a comma list, as the cluster spells it.
std::string known_partitions(const std::string& wanted, const Words& names, const JobRequest& request) {
  Words chosen = split(wanted, ',');
  for (auto& name : chosen) {
    const auto alike = std::find_if(names.begin(), names.end(),
                                    [&](const auto& other) { return lower_case(other) == lower_case(name); });
    if (alike == names.end())
      throw Error(
          fmt::format("{}: no partition that takes jobs is called {}", request.origin_of("queue"), in_quotes(name)),
          suggest(name, names));
    if (!contains(names, name)) name = *alike;
  }
  return join(chosen, ",");
}

std::string choose_partitions(Target& target, const Cluster& cluster) {
  const JobRequest& request = target.request;
  Words names;
  for (const auto& queue : cluster.partitions) names.push_back(queue.name);
  std::string wanted = target.site.allocation ? target.site.allocation->partition : request.asks.queue;
  // A profile's queue may be a partition under another name.
  for (const auto& queue : target.machine.queues) {
    if (queue.name == wanted && !target.site.allocation)
      return queue.partition.empty() ? cluster.default_partition : queue.partition;
  }
  if (!wanted.empty()) return known_partitions(wanted, names, request);

  target.leaves_queue_open = cluster.may_pick_partition;
  const auto suits = [&](const std::string& name) { return has_nodes_for(cluster, name, request); };
  const auto other = std::find_if(names.begin(), names.end(), suits);
  if (cluster.may_pick_partition && !suits(cluster.default_partition) && other != names.end()) {
    target.warnings.push_back(
        fmt::format("the job is sized for partition {0}, but the site picks one; --queue {0} makes sure", *other));
    return *other;
  }
  if (cluster.default_partition.empty())
    throw Error("this cluster has no default partition that takes jobs", "name one with --queue: " + join(names, ", "));
  return cluster.default_partition;
}

/// A profile's own keys win.
void learn_rules(Machine& machine, const Cluster& cluster) {
  for (const auto& partition : cluster.partitions) {
    const auto is_namesake = [&](const Queue& queue) { return queue.name == partition.name; };
    if (std::none_of(machine.queues.begin(), machine.queues.end(), is_namesake)) machine.queues.push_back(partition);
  }
  SiteRules& rules = machine.rules;
  if (!rules.schedules_memory) rules.schedules_memory = cluster.rules.schedules_memory;
  if (!rules.gres_only) rules.gres_only = cluster.rules.gres_only;
  if (rules.max_array_index == 0) rules.max_array_index = cluster.rules.max_array_index;
}

/// Slurm counts sockets, and knows nothing of NUMA domains unless the site declares them as sockets.
void count_domains(Target& target, NodeType& type) {
  Node& node = type.node;
  if (target.site.numa_domains > 0) {
    node = estimated_node(target.site.numa_domains, size_of(node.cores), type.threads_per_core, size_of(node.gpus),
                          memory_mib_of(node));
    return;
  }
  target.notes.push_back(
      fmt::format("SPEC {}: the job counts the NUMA domains on its first node; until then, sockets stand for them",
                  target.request.spec.text));
}

NodeType from_cluster(Target& target, const Cluster& cluster) {
  const std::string partitions = choose_partitions(target, cluster);
  const auto is_own = [&](const Queue& queue) { return queue.name == target.request.asks.queue; };
  const bool is_profiles = std::any_of(target.machine.queues.begin(), target.machine.queues.end(), is_own);
  learn_rules(target.machine, cluster);
  if (contains(cluster.down_partitions, partitions) && target.submits())
    target.warnings.push_back(fmt::format("partition {} is down, so the job waits until it is up again", partitions));
  NodeType type = choose_nodes(cluster, partitions, target.request);
  type.queue = is_profiles ? target.request.asks.queue : partitions;
  if (target.request.spec.per == RanksPer::numa) count_domains(target, type);
  return type;
}

/// The hosts' hardware is not known, so this machine has to stand for them.
void count_here(Target& target) {
  const std::string& spec = target.request.spec.text;
  const auto is_this_machine = [&](const Host& host) {
    const std::string name = split_once(host.name, '.').first;
    return name == split_once(target.site.host_name, '.').first || name == "localhost" || name == "127";
  };
  const std::vector<Host>& hosts = target.site.named_hosts;
  if (target.site.purpose == Purpose::run && std::none_of(hosts.begin(), hosts.end(), is_this_machine))
    throw Error(fmt::format("SPEC {} depends on the hosts' hardware, and this machine is none of them", spec),
                "give a number of ranks, or run launch on one of the hosts");
  target.notes.push_back(fmt::format("SPEC {} is counted on this machine, which stands for all the hosts", spec));
}

}  // namespace

NodeType choose_node_type(Target& target) {
  const JobRequest& request = target.request;
  const bool has_profile = !target.machine.node_types.empty();
  if (!has_profile && !request.where.node_type.empty()) {
    throw Error(fmt::format("{}: platform {} has no node types", request.origin_of("node-type"), target.machine.name),
                "choose nodes with --queue, --constraint or --gpu-type");
  }
  if (const Queue* queue = named_queue(target); queue != nullptr && queue->is_undescribed) return guess(target);
  NodeType type =
      has_profile ? with_enough_nodes(target, from_profile(target)) : NodeType{.name = "node", .measured_memory = true};
  if (!type.shared_queue.empty()) target.machine.rules.shared_queue = type.shared_queue;
  if (!request.where.topology.empty()) {
    type.node = *target.site.node;
    type.knowledge = target.is_here() ? Knowledge::this_machine : Knowledge::described;
    type.threads_per_core = type.node.cores.front().cpus.size();
    type.reserved_cpus = {};
    type.measured_memory = true;
    return type;
  }
  if (has_profile && !type.node.gpus.empty()) {
    // A mask here is not the nodes', but whether Intel's tiles count as GPUs is the user's choice.
    const std::string hierarchy = value_of(job_environment(request, target.site.environment), hierarchy_variable);
    type.node.gpus = visible_gpus(std::move(type.node.gpus), {{hierarchy_variable, hierarchy}});
  }
  if (has_profile) return type;
  if (target.place.scheduler() == nullptr) {
    type.node = target.site.node.value();
    type.knowledge = target.is_here() ? Knowledge::this_machine : Knowledge::guessed;
    if (!target.is_here() && request.spec.per != RanksPer::number && request.spec.per != RanksPer::slot)
      count_here(target);
    return type;
  }
  return target.site.cluster ? from_cluster(target, *target.site.cluster) : guess(target);
}

}  // namespace launch
