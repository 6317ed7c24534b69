#include "adapters/scheduler/slurm_cluster.hpp"

#include <algorithm>
#include <set>

#include "base/limits.hpp"

namespace launch {
namespace {

/// sinfo writes "32+" where it has merged unlike nodes.
int leading_number(std::string_view text, int most) {
  return static_cast<int>(
      std::min<std::int64_t>(most, decimal(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0)));
}

/// It writes a limit of 1024 nodes as "1K".
int node_limit(const std::string& text) {
  const int unit = text.ends_with('K') ? 1 << 10 : text.ends_with('M') ? 1 << 20 : 1;
  return leading_number(text, limits::hosts / unit + 1) * unit;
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

Environment node_fields(const std::string& line) {
  Environment node;
  for (const auto& word : split_on_space(line)) node.insert(split_once(word, '='));
  return node;
}

Command on_cluster(Words argv, const std::string& cluster) {
  if (!cluster.empty()) argv.insert(argv.begin() + 1, "--clusters=" + cluster);
  return {std::move(argv), {.unset = {"SINFO_*", "SLURM_CLUSTERS"}}};
}

/// A line of the answer to slurm_nodes_query: the nodes of one partition that are alike.
struct SinfoRow {
  std::string partition;
  bool is_default = false;
  bool is_down = false;
  std::string time_limit;
  std::string job_size;  ///< In nodes: "4", or "1-64".
  std::string nodes;
  std::string sockets;
  std::string cores_per_socket;
  std::string cpus;
  std::string memory_mib;
  std::string gres;
  std::string features;
  std::string max_cpus_per_node;
};

/// Nothing unless the line is about a partition that takes jobs.
std::optional<SinfoRow> parse_sinfo_row(std::string_view line) {
  const Words fields = split(line, '|');
  if (fields.size() < 11) return std::nullopt;
  const std::string& state = fields[1];
  if (state != "up" && state != "down") return std::nullopt;
  return SinfoRow{.partition = replace_all(fields[0], "*", ""),
                  .is_default = contains(fields[0], "*"),
                  .is_down = state == "down",
                  .time_limit = fields[2],
                  .job_size = fields[3],
                  .nodes = fields[4],
                  .sockets = fields[5],
                  .cores_per_socket = fields[6],
                  .cpus = fields[7],
                  .memory_mib = fields[8],
                  .gres = fields[9],
                  .features = fields[10],
                  .max_cpus_per_node = fields.size() > 11 ? fields[11] : ""};
}

Queue partition_of(const SinfoRow& row) {
  const auto [least, most] = split_once(row.job_size, '-');
  const bool is_range = contains(row.job_size, "-");
  return {.name = row.partition,
          .partition = row.partition,
          .min_nodes = node_limit(least),
          .max_nodes = node_limit(is_range ? most : least),
          .max_minutes = minutes_of(row.time_limit)};
}

NodeShape shape_of(const SinfoRow& row) {
  const int sockets = std::max(1, leading_number(row.sockets, 1024));
  const int all_cpus = std::max(1, leading_number(row.cpus, limits::os_id));
  const int all_cores = std::clamp(sockets * leading_number(row.cores_per_socket, limits::os_id), 1, all_cpus);
  const int cpus_per_core = all_cpus / all_cores;
  const int cap = leading_number(row.max_cpus_per_node, limits::os_id);
  const int cpus = cap > 0 ? std::min(cap, all_cpus) : all_cpus;
  return {.partition = row.partition,
          .nodes = leading_number(row.nodes, limits::hosts),
          .sockets = sockets,
          .cores = std::max(1, cpus / cpus_per_core),
          .cpus = cpus,
          .memory_mib = leading_number(row.memory_mib, 1 << 30),
          .gpus = gpus_of(row.gres),
          .features = row.features == "(null)" ? Words{} : split(row.features, ',')};
}

/// Adds the partitions and kinds of node in the answer to slurm_nodes_query.
void add_sinfo_rows(std::string_view text, Cluster& cluster) {
  std::set<std::string> seen;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const auto row = parse_sinfo_row(line);
    if (!row) continue;
    if (row->is_default) cluster.default_partition = row->partition;
    const bool is_new_partition = seen.insert(row->partition).second;
    if (is_new_partition) {
      if (row->is_down) cluster.down_partitions.push_back(row->partition);
      cluster.partitions.push_back(partition_of(*row));
    }
    cluster.shapes.push_back(shape_of(*row));
  }
}

/// Takes note of one setting in the answer to slurm_config_query.
void apply_slurm_setting(std::string_view key, const std::string& value, Cluster& cluster) {
  if (key == "SelectTypeParameters") {
    cluster.rules.schedules_memory = contains(upper_case(value), "MEMORY");
  } else if (key == "SelectType") {
    cluster.rules.gres_only = !contains(value, "cons_tres");
  } else if (key == "JobSubmitPlugins" || key == "CliFilterPlugins") {
    const bool has_filter = !contains(Words{"", "(null)", "none"}, trim(value));
    if (has_filter) cluster.may_pick_partition = true;
  } else if (key == "MaxArraySize") {
    const int size = leading_number(trim(value), limits::array_index);
    cluster.rules.max_array_index = std::max(1, size - 1);
  }
}

}  // namespace

Command slurm_nodes_query(const std::string& cluster) {
  // A line for each kind of node and not for each node, whatever the cluster's size.
  return on_cluster({"sinfo", "--noheader", "--exact", "--all", "--format=%P|%a|%l|%s|%D|%X|%Y|%c|%m|%G|%f|%B"},
                    cluster);
}

Command slurm_config_query(const std::string& cluster) { return on_cluster({"scontrol", "show", "config"}, cluster); }

Command slurm_node_details_query(const std::string& cluster) {
  return on_cluster({"scontrol", "--oneliner", "show", "node"}, cluster);
}

Environment parse_node_addresses(std::string_view details) {
  Environment addresses;
  for (const auto& line : split(details, '\n')) {
    Environment node = node_fields(line);
    if (!node["NodeAddr"].empty()) addresses[node["NodeName"]] = node["NodeAddr"];
  }
  return addresses;
}

int parse_specialized_cpus(std::string_view details, const Words& partitions) {
  int most = 0;
  for (const auto& line : split(details, '\n')) {
    Environment node = node_fields(line);
    const Words own = split(node["Partitions"], ',');
    if (std::find_first_of(own.begin(), own.end(), partitions.begin(), partitions.end()) == own.end()) continue;
    const auto number = [&](const char* key) { return leading_number(node[key], limits::os_id); };
    // CPUEfctv came with Slurm 22.05.
    most = std::max(most, node.contains("CPUEfctv") ? number("CPUTot") - number("CPUEfctv")
                                                    : number("CoreSpecCount") * std::min(64, number("ThreadsPerCore")));
  }
  return most;
}

Command slurm_partition_details_query(const std::string& cluster) {
  return on_cluster({"scontrol", "--oneliner", "--all", "show", "partition"}, cluster);
}

std::int64_t parse_memory_per_cpu_cap(std::string_view details, const Words& partitions) {
  std::int64_t lowest = 0;
  for (const auto& line : split(details, '\n')) {
    Environment partition = node_fields(line);
    const std::int64_t cap = decimal(partition["MaxMemPerCPU"]).value_or(0);
    if (cap > 0 && contains(partitions, partition["PartitionName"]) && (lowest == 0 || cap < lowest)) lowest = cap;
  }
  return lowest;
}

std::string slurm_setting(std::string_view config, std::string_view name) {
  for (const auto& line : split(config, '\n')) {
    const auto [key, value] = split_once(split_once(line, '#').first, '=');
    if (lower_case(trim(key)) == lower_case(name)) return replace_all(trim(value), "\"", "");
  }
  return {};
}

Cluster parse_slurm_cluster(std::string_view nodes, std::string_view config) {
  Cluster cluster{.name = lower_case(slurm_setting(config, "ClusterName"))};
  add_sinfo_rows(nodes, cluster);
  for (const auto& line : split(config, '\n')) {
    const auto [key, value] = split_once(line, '=');
    apply_slurm_setting(trim(key), value, cluster);
  }
  return cluster;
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

}  // namespace launch
