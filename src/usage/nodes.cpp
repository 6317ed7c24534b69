#include "usage/nodes.hpp"

#include <algorithm>

namespace launch {

void add_series(std::vector<double>& sum, const Series& series, double seconds) {
  sum.resize(chart_points, unknown_figure);
  for (int point = 0; point < chart_points; ++point) {
    const double value = series.at((point + 0.5) * seconds / chart_points);
    if (is_known(value)) sum[point] = known_or(sum[point], 0) + value;
  }
}

std::vector<NodeLoad> nodes_of(const StepUse& use, const RunShape& shape) {
  const double seconds = use.seconds();
  std::map<std::string_view, std::size_t> positions;
  std::vector<NodeLoad> nodes;
  for (const auto& [number, rank] : use.ranks) {
    const auto [position, is_new] = positions.try_emplace(rank.host, nodes.size());
    if (is_new)
      nodes.push_back({.host = rank.host, .limit_mib = shape.memory_mib > 0 ? shape.memory_mib : unknown_figure});
    NodeLoad& node = nodes[position->second];
    node.ranks.push_back(&rank);
    add_series(node.memory, rank.memory, seconds);
    node.memory_mib = std::fmax(node.memory_mib, rank.memory_mib);
    node.most_memory_mib += rank.most_memory_mib;
    node.limit_mib = std::fmin(node.limit_mib, rank.limit_mib);
  }
  for (auto& node : nodes) {
    for (const double value : node.memory) node.memory_mib = std::fmax(node.memory_mib, value);
  }
  return nodes;
}

double wait_share_of(const RankUse& use) {
  // The wait in a rank's last moments is lost with its threads, so only points that have both figures count.
  double waited = 0;
  double wanted = unknown_figure;
  for (int point = 0; point < std::min(use.cpu.size(), use.wait.size()); ++point) {
    const double both = use.cpu[point] + use.wait[point];
    if (!is_known(both)) continue;
    waited += use.wait[point];
    wanted = known_or(wanted, 0) + both;
  }
  // A rank that hardly runs may wait for any share of that.
  return wanted < 0.05 * use.cpu.size() ? 0 : waited / wanted;
}

}  // namespace launch
