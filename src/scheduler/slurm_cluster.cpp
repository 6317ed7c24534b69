#include "launch/scheduler/slurm_cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "launch/base/error.hpp"
#include "launch/base/limits.hpp"

namespace launch {
namespace {

/// sinfo writes "32+" where it has merged unlike nodes.
int leading_number(std::string_view text, int most) {
  return static_cast<int>(
      std::min<std::int64_t>(most, decimal(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0)));
}

/// "[D-][HH:]MM:SS"; 0 for "infinite".
int minutes_of(const std::string& text) {
  const auto [days, clock] = contains(text, "-") ? split_once(text, '-') : std::pair{std::string(), text};
  Words fields = split(clock, ':');
  fields.pop_back();
  std::int64_t minutes = 0;
  for (const auto& field : fields)
    minutes = std::min<std::int64_t>(limits::minutes, minutes * 60 + leading_number(field, 9999));
  return static_cast<int>(minutes) + leading_number(days, 366) * 24 * 60;
}

/// "gpu:a100:4(S:0,1),gpu:v100:2,shard:8"
std::vector<std::pair<std::string, int>> gpus_of(std::string gres) {
  for (auto open = gres.find('('); open != std::string::npos; open = gres.find('(')) {
    const auto close = gres.find(')', open);
    gres.erase(open, close == std::string::npos ? close : close - open + 1);
  }
  std::vector<std::pair<std::string, int>> gpus;
  for (const auto& item : split(gres, ',')) {
    const Words parts = split(item, ':');
    if (parts[0] != "gpu") continue;
    const bool counted = decimal(parts.back()).has_value();
    gpus.emplace_back(parts.size() > (counted ? 2U : 1U) ? parts[1] : "",
                      counted ? leading_number(parts.back(), limits::ranks_per_node) : 1);
  }
  return gpus;
}

int count_gpus(const NodeShape& shape, const std::string& type) {
  int count = 0;
  for (const auto& [name, number] : shape.gpus)
    count += type.empty() || lower_case(name) == lower_case(type) ? number : 0;
  return std::min(count, limits::ranks_per_node);
}

/// Slurm reads & and | from left to right.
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

int gpus_needed(const Request& request) {
  if (request.shape.gpu == false) return 0;
  if (request.shape.gpus_per_rank)
    return *request.shape.gpus_per_rank * (request.shape.oversubscribe ? 1 : request.spec.ranks);
  return request.shape.gpu == true || request.spec.per == RanksPer::gpu || !request.asks.gpu_type.empty() ? 1 : 0;
}

std::vector<const NodeShape*> suitable(const SlurmCluster& cluster, const Words& partitions, const Request& request) {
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

Error impossible(const SlurmCluster& cluster, const std::string& partitions, const Request& request) {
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
      way_out = fmt::format("use --queue {}, which has", other.name);
  }
  return {fmt::format("SPEC {}: partition {} does not have {} with {}", request.spec.text, partitions,
                      count_of(request.spec.nodes, "node"), join(needs, ", ")),
          way_out};
}

}  // namespace

Command slurm_nodes_query() {
  // A line for each kind of node and not for each node, whatever the cluster's size.
  return {.argv = {"sinfo", "--noheader", "--exact", "--all", "--format=%P|%a|%l|%s|%D|%X|%Y|%c|%m|%G|%f"},
          .env = {{}, {"SINFO_PARTITION", "SINFO_FORMAT", "SINFO_SORT"}}};
}

Command slurm_config_query() { return {.argv = {"scontrol", "show", "config"}}; }

SlurmCluster parse_slurm_cluster(std::string_view nodes, std::string_view config) {
  SlurmCluster cluster;
  std::set<std::string> seen;
  while (!nodes.empty()) {
    const std::string_view line = nodes.substr(0, nodes.find('\n'));
    nodes.remove_prefix(std::min(nodes.size(), line.size() + 1));
    const Words row = split(line, '|');
    if (row.size() < 11 || row[1] != "up") continue;
    const std::string name = replace_all(row[0], "*", "");
    if (name != row[0]) cluster.default_partition = name;
    if (seen.insert(name).second) {
      const auto [least, most] = split_once(row[3], '-');
      cluster.partitions.push_back({.name = name,
                                    .partition = name,
                                    .min_nodes = leading_number(least, limits::hosts),
                                    .max_nodes = leading_number(contains(row[3], "-") ? most : least, limits::hosts),
                                    .max_minutes = minutes_of(row[2])});
    }
    const int sockets = std::max(1, leading_number(row[5], 1024));
    const int cpus = std::max(1, leading_number(row[7], limits::os_id));
    cluster.shapes.push_back({name, leading_number(row[4], limits::hosts), sockets,
                              std::clamp(sockets * leading_number(row[6], limits::os_id), 1, cpus), cpus,
                              leading_number(row[8], 1 << 30), gpus_of(row[9]),
                              row[10] == "(null)" ? Words{} : split(row[10], ',')});
  }
  for (const auto& line : split(config, '\n')) {
    const auto [key, value] = split_once(line, '=');
    if (trim(key) == "SelectTypeParameters") cluster.rules.schedules_memory = contains(upper_case(value), "MEMORY");
    if (trim(key) == "SelectType") cluster.rules.gres_only = !contains(value, "cons_tres");
    if (trim(key) == "MaxArraySize")
      cluster.rules.max_array_index = std::max(1, leading_number(trim(value), limits::array_index) - 1);
  }
  return cluster;
}

NodeType choose_slurm_nodes(const SlurmCluster& cluster, const std::string& partitions, const Request& request) {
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
    for (const auto& [name, count] : shape->gpus) {
      if (lower_case(name) == lower_case(request.asks.gpu_type)) type.gpu_type = name;
    }
  }
  type.threads_per_core = smallest->cpus / smallest->cores;
  type.node = estimated_node(smallest->sockets, smallest->cores, type.threads_per_core, gpus, memory_mib);
  return type;
}

std::optional<int> parse_job_gpus(std::string_view details) {
  std::optional<int> fewest;
  for (const auto& line : split(details, '\n')) {
    const auto gres = line.find(" GRES=");
    if (!trim(line).starts_with("Nodes=") || gres == std::string::npos) continue;
    const int count = count_gpus({.gpus = gpus_of(line.substr(gres + 6))}, "");
    fewest = std::min(fewest.value_or(count), count);
  }
  return fewest;
}

bool satisfies(const Words& features, std::string_view constraint) { return evaluate(features, constraint, 0); }

}  // namespace launch
