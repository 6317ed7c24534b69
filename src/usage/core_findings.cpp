#include <fmt/core.h>

#include <algorithm>

#include "usage/case.hpp"

namespace launch {
namespace {

/// The threads that wanted a CPU, over time. Counting those that waited keeps a busy neighbour from making a rank look
/// idle.
std::vector<double> demand_of(const RankUse& rank) {
  std::vector<double> demand = values_of(rank.cpu);
  for (int point = 0; point < size_of(demand); ++point)
    demand[point] += point < rank.wait.size() ? rank.wait[point] : unknown_figure;
  return demand;
}

int cores_for(double demand) { return std::max(1, static_cast<int>(std::ceil(0.9 * demand - 0.1))); }

/// The factor by which so few cores would lengthen a run with this demand.
double slowdown(std::vector<double> demand, int cores) {
  for (double& value : demand) value = is_known(value) ? std::max(1.0, value / cores) : value;
  return mean_of(demand);
}

/// The cores that the most demanding rank needs for nine tenths of its time, and that slow the rest of it little.
/// Nothing if a rank ran unobserved.
std::optional<int> needed_cores(const Case& run) {
  int cores = 1;
  for (const auto& [number, rank] : run.use.ranks) {
    const std::vector<double> demand = demand_of(rank);
    const double peak = usual_peak_of(demand);
    if (!is_known(peak) && rank.seconds > 0.1 * run.seconds) return std::nullopt;
    cores = std::max(cores, cores_for(std::fmin(known_or(peak, 0), rank.cpus)));
    while (cores < rank.cores && slowdown(demand, cores) > 1.25) ++cores;
  }
  return cores;
}

bool has_gpus(const Case& run) {
  return std::any_of(run.use.ranks.begin(), run.use.ranks.end(),
                     [](const auto& entry) { return entry.second.gpus > 0; });
}

bool has_mpi(const Case& run) {
  return std::any_of(run.use.ranks.begin(), run.use.ranks.end(),
                     [](const auto& entry) { return entry.second.has_mpi; });
}

constexpr double crowding = 1.4;  // Threads for each CPU.

void cure_threads(Finding& finding, const RankUse& rank, double demand, const Case& run) {
  const RunShape& shape = run.shape;
  const int cores = static_cast<int>(known_or(rank.cores, rank.cpus));
  if (rank.thread_setting > rank.cpus) {
    const std::string& variable = thread_variables()[rank.thread_variable];
    finding.advice = fmt::format("{} is {}; set it to {}", variable, rank.thread_setting, cores);
    for (int i = 0; i < size_of(thread_variables()); ++i) {
      if (i == rank.thread_variable || (rank.excess_variables >> i & 1) != 0)
        finding.correction.settings.emplace_back("env", fmt::format("{}={}", thread_variables()[i], cores));
    }
    return;
  }
  if (rank.busy_cpus < rank.cpus) {
    finding.advice = "something has pinned its threads together; stop that";
    finding.correction.settings = {{"env", "OMP_PROC_BIND=false"}};
    if (shape.pins_threads) finding.correction.settings = {{"pin-threads", "false"}};
    if (shape.has_binder) finding.correction.settings = {{"wrapper", ""}};
    return;
  }
  const int wanted = std::min(static_cast<int>(std::lround(demand)), shape.node_cores);
  finding.advice = fmt::format("have the program start {}", count_of(cores, "thread"));
  if (wanted <= cores || demand >= crowding * wanted * rank.cpus / cores) return;
  finding.advice += fmt::format(", or give each rank {}", count_of(wanted, "core"));
  finding.correction = run.with_cores(shape.ranks, shape.node_cores / wanted, wanted);
}

/// Busy threads that ended before we asked for their CPUs are taken to have had all of the rank's.
double busy_cpus_of(const RankUse& rank) { return known_or(rank.busy_cpus, rank.cpus); }

bool is_crowded(const RankUse& rank) {
  const double busy_cpus = busy_cpus_of(rank);
  const double demand = mean_of(demand_of(rank));
  const bool has_cause = rank.thread_setting > rank.cpus || busy_cpus < rank.cpus;
  // Threads that take turns at a lock, as Python's do, wait each time that they wake. More cores would not help them.
  const bool take_turns = demand < 1.8 * busy_cpus || (demand < 4 * busy_cpus && demand < 0.6 * (rank.threads - 1));
  return demand >= crowding * busy_cpus && wait_share_of(rank) > 0.25 && rank.cpus > 0 && (has_cause || !take_turns);
}

std::optional<Finding> find_crowded_threads(const Case& run) {
  std::vector<int> crowded;
  for (const auto& [number, rank] : run.use.ranks) {
    if (is_crowded(rank)) crowded.push_back(number);
  }
  if (crowded.empty()) return std::nullopt;
  const RankUse& rank = run.use.ranks.at(crowded.front());
  const double demand = usual_peak_of(demand_of(rank));
  Finding finding{.kind = FindingKind::crowded_cores,
                  .evidence = fmt::format("{} ran {:.0f} busy threads on {}, and they waited {:.0f}% of their time",
                                          ranks_phrase(crowded, run), demand,
                                          count_of(std::lround(busy_cpus_of(rank)), "CPU"), 100 * wait_share_of(rank)),
                  .node_hours = run.node_hours() * wait_share_of(rank)};
  cure_threads(finding, rank, demand, run);
  return finding;
}

std::optional<Finding> find_crowded_ranks(const Case& run) {
  for (const auto& node : run.nodes) {
    const RankUse& first = *node.ranks.front();
    double demand = 0;
    double given = 0;
    for (const RankUse* rank : node.ranks) {
      demand += known_or(mean_of(demand_of(*rank)), 0) * rank->seconds / run.seconds;
      given += rank->cpus;
    }
    if (!(given > first.node_cpus && first.node_cpus >= 1 && demand >= crowding * first.node_cpus)) continue;
    const double room = std::fmin(first.node_cpus, run.shape.node_cores > 0 ? run.shape.node_cores : unknown_figure);
    const int fit = std::max(1, static_cast<int>(room / cores_for(demand / size_of(node.ranks))));
    return Finding{
        .kind = FindingKind::crowded_cores,
        .evidence = fmt::format("{} on {} kept {:.0f} threads busy on {}", count_of(size_of(node.ranks), "rank"),
                                node.host, demand, count_of(std::lround(first.node_cpus), "CPU")),
        .advice = fmt::format("run {} on each node", count_of(fit, "rank")),
        .correction = run.reshaped(run.shape.ranks, fit),
        .node_hours = run.node_hours() * (1 - first.node_cpus / demand)};
  }
  return std::nullopt;
}

/// As many as a node has cores and memory for.
int ranks_that_fit(const Case& run, int cores) {
  const double by_memory = run.shape.node_memory_mib / (1.25 * std::max(1.0, run.most(&RankUse::most_memory_mib)));
  const int by_cores = run.shape.node_cores / cores;
  return std::max(run.shape.ranks_per_node,
                  static_cast<int>(std::fmin(by_cores, by_memory > 0 ? by_memory : unknown_figure)));
}

}  // namespace

std::optional<Finding> find_crowded_cores(const Case& run) {
  auto finding = find_crowded_threads(run);
  return finding ? finding : find_crowded_ranks(run);
}

std::optional<Finding> find_imbalance(const Case& run) {
  // A rank that waits for a GPU or spins in MPI cannot be told by its CPU time from one that works.
  const auto needed = needed_cores(run);
  if (run.shape.ranks < 2 || has_gpus(run) || has_mpi(run) || !needed) return std::nullopt;
  std::vector<double> work;
  for (const auto& [number, rank] : run.use.ranks)
    work.push_back(rank.cpu_seconds / std::max(0.01, 1 - known_or(wait_share_of(rank), 0)) / run.seconds);
  const double most = *std::max_element(work.begin(), work.end());
  const double mean = mean_of(work);
  if (!std::all_of(work.begin(), work.end(), is_known) || most < 0.7 || mean > 0.65 * most) return std::nullopt;
  std::vector<int> busy;
  for (const auto& [number, rank] : run.use.ranks) {
    if (number < size_of(work) && work[number] > 0.75 * most) busy.push_back(number);
  }
  const int ranks = std::max(1, static_cast<int>(std::lround(run.shape.ranks * mean / most - 0.1)));
  const int cores = static_cast<int>(std::fmin(*needed, run.most(&RankUse::cores)));
  return Finding{
      .kind = FindingKind::imbalance,
      .evidence = fmt::format("{} did {:.1f} times the work of the average rank", ranks_phrase(busy, run), most / mean),
      .advice = "share the work evenly, or run fewer ranks if the program can divide it among any number",
      .correction = run.with_cores(ranks, run.shape.ranks_per_node, cores),
      .node_hours = run.node_hours() * (1 - mean / most)};
}

std::optional<Finding> find_idle_cores(const Case& run) {
  const RunShape& shape = run.shape;
  const double cores = run.most(&RankUse::cores);
  const auto needed = needed_cores(run);
  const auto needs_its_memory = [&](const NodeLoad& node) {
    return node.memory_mib > 0.5 * shape.node_memory_mib && shape.node_memory_mib > 0;
  };
  if (has_gpus(run) || !needed || !(2 * *needed <= cores) ||
      std::any_of(run.nodes.begin(), run.nodes.end(), needs_its_memory))
    return std::nullopt;
  double busy = 0;
  for (const auto& [number, rank] : run.use.ranks) busy += rank.cpu_seconds / run.seconds / shape.ranks;
  Finding finding{.kind = FindingKind::idle_cores,
                  .evidence = fmt::format("{} kept {:.1f} of its {:.0f} cores busy",
                                          shape.ranks == 1 ? "the rank" : "the average rank", busy, cores),
                  .advice = fmt::format("give each rank {}", count_of(*needed, "core")),
                  .node_hours = run.node_hours() * (1 - *needed / cores)};
  const int fit = ranks_that_fit(run, *needed);
  const int nodes = std::max(shape.least_nodes, run.nodes_for(shape.ranks, fit));
  if (nodes < shape.nodes || shape.can_share) {
    finding.correction = run.with_cores(shape.ranks, fit, *needed);
    if (!shape.can_share) finding.node_hours = run.node_hours() * (shape.nodes - nodes) / shape.nodes;
  } else if (fit > shape.ranks_per_node) {
    finding.advice =
        fmt::format("this job gets whole nodes; run {} on each, or fill them with --tasks", count_of(fit, "rank"));
    finding.correction = run.reshaped(shape.nodes * fit, fit);
  } else {
    return std::nullopt;
  }
  const RankUse& first = run.use.ranks.begin()->second;
  if (first.thread_setting > 0 && first.thread_setting <= *needed)
    finding.advice += fmt::format("; or if it has threads, raise {} from {}", thread_variables()[first.thread_variable],
                                  first.thread_setting);
  return finding;
}

}  // namespace launch
