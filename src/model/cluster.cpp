#include "model/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

/// Slurm, whose syntax this is, reads & and | from left to right.
bool evaluate(const Words& features, std::string_view& rest, int depth) {
  bool result = true;
  for (char operation = '&'; !rest.empty() && depth < 32;) {
    bool term = false;
    if (rest.front() == '(' || rest.front() == '[') {
      rest.remove_prefix(1);
      term = evaluate(features, rest, depth + 1);
    }
    const std::string_view name = rest.substr(0, rest.find_first_of("&|,)]"));
    rest.remove_prefix(name.size());
    // With a count, as in "big*1", only some of the job's nodes need the feature.
    term = term || contains(name, "*") || contains(features, trim(name));
    result = operation == '|' ? result || term : result && term;
    if (rest.empty()) break;
    operation = rest.front();
    rest.remove_prefix(1);
    if (operation == ')' || operation == ']') break;
  }
  return result;
}

int gpus_needed(const JobRequest& request) {
  if (request.shape.gpu == false) return 0;
  if (request.shape.gpus_per_rank)
    return *request.shape.gpus_per_rank * (request.shape.oversubscribe ? 1 : request.spec.ranks);
  return request.shape.gpu == true || request.spec.per == RanksPer::gpu || !request.asks.gpu_type.empty() ? 1 : 0;
}

std::vector<const NodeShape*> suitable(const Cluster& cluster, const Words& partitions, const JobRequest& request) {
  const std::int64_t cores =
      request.shape.oversubscribe ? 1 : std::int64_t{request.spec.ranks} * std::max(1, request.shape.cores_per_rank);
  std::vector<const NodeShape*> shapes;
  std::int64_t nodes = 0;
  for (const auto& shape : cluster.shapes) {
    if (contains(partitions, shape.partition) && shape.cores >= cores && shape.memory_mib >= request.asks.memory_mib &&
        count_gpus(shape, request.asks.gpu_type) >= gpus_needed(request) &&
        satisfies(shape.features, request.asks.constraint)) {
      shapes.push_back(&shape);
      nodes += shape.nodes;
    }
  }
  if (nodes < request.spec.nodes) shapes.clear();
  return shapes;
}

Error impossible(const Cluster& cluster, const std::string& partitions, const JobRequest& request) {
  Words needs = {count_of(std::int64_t{request.spec.ranks} * std::max(1, request.shape.cores_per_rank), "core")};
  if (gpus_needed(request) > 0)
    needs.push_back(
        count_of(gpus_needed(request), request.asks.gpu_type.empty() ? "GPU" : request.asks.gpu_type + " GPU"));
  if (request.asks.memory_mib > 0) needs.push_back(fmt::format("{} MiB", request.asks.memory_mib));
  if (!request.asks.constraint.empty()) needs.push_back("the features " + request.asks.constraint);
  Words offers;
  for (const auto& shape : cluster.shapes) {
    if (!contains(split(partitions, ','), shape.partition) || offers.size() == 4) continue;
    offers.push_back(fmt::format("{} of {}, {} MiB", count_of(shape.nodes, "node"), count_of(shape.cores, "core"),
                                 shape.memory_mib));
    for (const auto& [type, count] : shape.gpus)
      offers.back() += ", " + count_of(count, type.empty() ? "GPU" : type + " GPU");
    if (!shape.features.empty()) offers.back() += ", features " + join(shape.features, ",");
  }
  std::string way_out = fmt::format("ask for less: it has {}", join(offers, "; "));
  for (const auto& other : cluster.partitions) {
    if (!suitable(cluster, {other.name}, request).empty())
      way_out = fmt::format("partition {0} is large enough; use --queue {0}", other.name);
  }
  return {fmt::format("SPEC {}: partition {} does not have {} with {}", request.spec.text, partitions,
                      count_of(request.spec.nodes, "node"), join(needs, ", ")),
          way_out};
}

}  // namespace

int count_gpus(const NodeShape& shape, const std::string& type) {
  int count = 0;
  for (const auto& [name, number] : shape.gpus)
    count += type.empty() || lower_case(name) == lower_case(type) ? number : 0;
  return std::min(count, limits::ranks_per_node);
}

bool has_nodes_for(const Cluster& cluster, const std::string& partitions, const JobRequest& request) {
  return !suitable(cluster, split(partitions, ','), request).empty();
}

NodeType choose_nodes(const Cluster& cluster, const std::string& partitions, const JobRequest& request) {
  const auto shapes = suitable(cluster, split(partitions, ','), request);
  if (shapes.empty()) throw impossible(cluster, partitions, request);
  // Slurm may pick any of them. Asking for what all have leaves it that choice, and each node settles its own plan.
  const NodeShape* smallest = shapes.front();
  int gpus = count_gpus(*smallest, request.asks.gpu_type);
  std::int64_t memory_mib = smallest->memory_mib;
  NodeType type{.name = "node", .knowledge = Knowledge::counted, .measured_memory = true};
  for (const NodeShape* shape : shapes) {
    if (std::pair{shape->cores, shape->cpus} < std::pair{smallest->cores, smallest->cpus}) smallest = shape;
    gpus = std::min(gpus, count_gpus(*shape, request.asks.gpu_type));
    memory_mib = std::min(memory_mib, shape->memory_mib);
    type.nodes = std::min(limits::hosts, type.nodes + std::min(shape->nodes, limits::hosts));
    for (const auto& [name, count] : shape->gpus) {
      if (lower_case(name) == lower_case(request.asks.gpu_type)) type.gpu_type = name;
    }
  }
  type.other_gpus = count_gpus(*smallest, "") - count_gpus(*smallest, request.asks.gpu_type);
  type.threads_per_core = smallest->cpus / smallest->cores;
  type.node = estimated_node(smallest->sockets, smallest->cores, type.threads_per_core, gpus, memory_mib);
  return type;
}

bool satisfies(const Words& features, std::string_view constraint) { return evaluate(features, constraint, 0); }

}  // namespace launch
