#include "usage/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "usage/nodes.hpp"

namespace launch {
namespace {

/// A figure, and how far another may be from it and still be like it.
struct Trait {
  double value = unknown_figure;
  double tolerance = 0;
};
using Traits = std::vector<Trait>;

Trait memory_trait(double mib) { return {mib, std::max(64.0, 0.25 * mib)}; }

struct Fold {
  Traits first;
  std::vector<int> members;
  std::vector<double> sums;

  double mean(int trait) const { return sums[trait] / size_of(members); }
};

/// Each item joins the first group whose first member is like it. Once there are too many groups, it joins the last.
template <typename Describe>
std::vector<Fold> fold_alike(int count, Describe traits_of) {
  constexpr int most_groups = 100;
  const auto is_near = [](const Trait& first, const Trait& other) {
    return is_known(first.value) ? std::abs(first.value - other.value) <= first.tolerance : !is_known(other.value);
  };
  std::vector<Fold> folds;
  for (int item = 0; item < count; ++item) {
    const Traits traits = traits_of(item);
    auto fold = std::find_if(folds.begin(), folds.end(), [&](const Fold& candidate) {
      return std::equal(candidate.first.begin(), candidate.first.end(), traits.begin(), is_near);
    });
    if (fold == folds.end())
      fold = size_of(folds) < most_groups ? folds.insert(fold, {traits, {}, std::vector<double>(traits.size())})
                                          : fold - 1;
    fold->members.push_back(item);
    for (std::size_t i = 0; i < traits.size(); ++i) fold->sums[i] += traits[i].value;
  }
  std::stable_sort(folds.begin(), folds.end(),
                   [](const Fold& a, const Fold& b) { return a.members.size() > b.members.size(); });
  return folds;
}

constexpr double like_share = 0.15;
constexpr double any_difference = std::numeric_limits<double>::infinity();

template <typename Name>
Words distinct(const std::vector<int>& members, Name name_of_member) {
  std::set<std::string> names;
  for (const int member : members) names.insert(name_of_member(member));
  return {names.begin(), names.end()};
}

std::vector<RankGroup> fold_ranks(const StepUse& use, double seconds) {
  std::vector<const RankUse*> ranks;
  for (const auto& [number, rank] : use.ranks) ranks.push_back(&rank);
  const auto traits_of = [&](int item) {
    const RankUse& rank = *ranks[item];
    const double busy = rank.cpu_seconds / (rank.has_ended ? seconds : rank.seconds);
    return Traits{{rank.cores},
                  {busy, like_share * std::max(1.0, busy)},
                  {wait_share_of(rank), like_share},
                  {rank.threads, any_difference},
                  memory_trait(rank.memory_mib),
                  {rank.remote_share, like_share}};
  };
  std::vector<RankGroup> groups;
  for (const Fold& fold : fold_alike(size_of(ranks), traits_of)) {
    groups.push_back({{},
                      distinct(fold.members, [&](int item) { return ranks[item]->host; }),
                      fold.mean(0),
                      fold.mean(1),
                      fold.mean(2),
                      fold.mean(3),
                      fold.mean(4),
                      fold.mean(5)});
    for (const int item : fold.members) groups.back().ranks.push_back(ranks[item]->rank);
  }
  return groups;
}

std::vector<NodeGroup> fold_nodes(const std::vector<NodeLoad>& nodes, double seconds) {
  const auto traits_of = [&](int item) {
    const NodeLoad& node = nodes[item];
    double busy = 0;
    for (const RankUse* rank : node.ranks) busy += rank->cpu_seconds / (rank->has_ended ? seconds : rank->seconds);
    return Traits{{static_cast<double>(node.ranks.size())},
                  {busy, like_share * std::max(1.0, busy)},
                  memory_trait(node.memory_mib),
                  memory_trait(node.limit_mib)};
  };
  std::vector<NodeGroup> groups;
  for (const Fold& fold : fold_alike(size_of(nodes), traits_of)) {
    groups.push_back({distinct(fold.members, [&](int item) { return nodes[item].host; }), fold.mean(0), fold.mean(1),
                      fold.mean(2), fold.mean(3)});
  }
  return groups;
}

std::vector<GpuGroup> fold_gpus(const StepUse& use) {
  std::vector<const GpuUse*> gpus;
  for (const auto& [place, gpu] : use.gpus) gpus.push_back(&gpu);
  const auto traits_of = [&](int item) {
    const GpuUse& gpu = *gpus[item];
    return Traits{{mean_of(values_of(gpu.busy)), like_share},
                  memory_trait(gpu.memory_mib),
                  memory_trait(gpu.total_mib),
                  {gpu.watts, any_difference}};
  };
  std::vector<GpuGroup> groups;
  for (const Fold& fold : fold_alike(size_of(gpus), traits_of)) {
    groups.push_back({size_of(fold.members), distinct(fold.members, [&](int item) { return use.host_of(*gpus[item]); }),
                      distinct(fold.members, [&](int item) { return gpus[item]->name; }), fold.mean(0), fold.mean(1),
                      fold.mean(2), fold.mean(3)});
  }
  return groups;
}

double top_of(const std::vector<double>& values) {
  double top = unknown_figure;
  for (const double value : values) top = std::fmax(top, value);
  return top;
}

/// The axis ends at the limit only where the figure would still be seen.
Chart memory_chart(const std::string& title, std::vector<double> mib, double limit_mib) {
  const double peak = top_of(mib);
  const double top = std::max(1.0, peak > limit_mib / 4 ? std::max(peak, limit_mib) : peak);
  const double unit = top < 1024 ? 1 : 1024;
  for (double& value : mib) value /= unit;
  return {title, unit == 1 ? " MiB" : " GiB", top / unit, 0, std::move(mib)};
}

std::vector<Chart> charts_of(const StepUse& use, const std::vector<NodeLoad>& nodes, double seconds) {
  std::vector<double> cpu, wait, gpu_busy, gpu_memory;
  std::vector<double> memory(chart_points, unknown_figure);
  double cores = 0;
  double limit_mib = unknown_figure;
  for (const auto& node : nodes) {
    double node_cores = 0;
    for (const RankUse* rank : node.ranks) {
      add_series(cpu, rank->cpu, seconds);
      add_series(wait, rank->wait, seconds);
      node_cores += rank->cores;
    }
    cores += std::fmin(node_cores, node.ranks.front()->node_cpus);
    for (int point = 0; point < chart_points; ++point) memory[point] = std::fmax(memory[point], node.memory[point]);
    limit_mib = std::fmin(limit_mib, node.limit_mib);
  }
  double gpu_total_mib = 0;
  for (const auto& [place, gpu] : use.gpus) {
    add_series(gpu_busy, gpu.busy, seconds);
    add_series(gpu_memory, gpu.memory, seconds);
    gpu_total_mib += gpu.total_mib;
  }
  // Hardware threads can keep more than its cores busy.
  const double cpu_top = top_of(cpu) <= 1.1 * cores ? cores : std::ceil(top_of(cpu));
  std::vector<Chart> charts = {{"Busy cores", "", cpu_top, 0, cpu}};
  if (mean_of(wait) > 0.1 * cpu_top)
    charts.push_back({"Threads that wait for a core", "", std::ceil(top_of(wait)), 0, wait});
  charts.push_back(memory_chart(nodes.size() > 1 ? "Memory of the fullest node" : "Memory", memory, limit_mib));
  charts.push_back({"Busy GPUs", "", static_cast<double>(use.gpus.size()), 0, gpu_busy});
  charts.push_back(memory_chart("Memory of all GPUs", gpu_memory, gpu_total_mib));
  std::erase_if(charts, [](const Chart& chart) { return !is_known(top_of(chart.values)) || !(chart.top > 0); });
  for (auto& chart : charts) chart.seconds = seconds;
  return charts;
}

}  // namespace

UsageSummary summarize(const StepUse& use, const RunShape& shape) {
  const double seconds = std::max(use.seconds(), 0.01);
  const std::vector<NodeLoad> nodes = nodes_of(use, shape);
  UsageSummary summary{.seconds = use.seconds(),
                       .measured_ranks = size_of(use.ranks),
                       .cpu_seconds = use.ranks.empty() ? unknown_figure : 0,
                       .ranks = fold_ranks(use, seconds),
                       .nodes = fold_nodes(nodes, seconds),
                       .gpus = fold_gpus(use),
                       .charts = charts_of(use, nodes, seconds)};
  for (const auto& [number, rank] : use.ranks) {
    summary.cpu_seconds += rank.cpu_seconds;
    summary.largest_process_kib = std::fmax(summary.largest_process_kib, rank.largest_process_kib);
  }
  return summary;
}

}  // namespace launch
