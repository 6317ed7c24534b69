#pragma once

#include <optional>

#include "usage/findings.hpp"
#include "usage/nodes.hpp"

namespace launch {

/// What every rule for a finding is given.
struct Case {
  const StepUse& use;
  const RunShape& shape;
  std::vector<NodeLoad> nodes;
  double seconds = 0;

  /// The most that any rank had.
  double most(double RankUse::*figure) const;
  /// Counts a share of a node as that share.
  double node_hours() const;

  int nodes_for(int ranks, int per_node) const { return (ranks + per_node - 1) / per_node; }
  /// Whether the machine takes a job of so many nodes.
  bool allows(int node_count) const { return node_count >= shape.least_nodes && node_count <= shape.most_nodes; }
  /// So many ranks, at most `per_node` on each node, on as few nodes as the machine allows. If it has too few, fewer
  /// ranks.
  Correction reshaped(int ranks, int per_node) const;
  /// The same, with so many cores for each.
  Correction with_cores(int ranks, int per_node, int cores) const;
};

// Of these four, the first that applies explains the others away.
std::optional<Finding> find_crowded_cores(const Case& run);
std::optional<Finding> find_idle_gpu(const Case& run);
std::optional<Finding> find_imbalance(const Case& run);
std::optional<Finding> find_idle_cores(const Case& run);

std::optional<Finding> find_memory_near_limit(const Case& run);
std::optional<Finding> find_remote_memory(const Case& run);
std::optional<Finding> find_memory_unused(const Case& run);

/// A value for --mem that leaves room above a peak.
int memory_with_room(double peak_mib);
std::string memory_value(int mib);

/// "rank 3", "ranks 0-2,7", or "each rank" for all of several.
std::string ranks_phrase(const std::vector<int>& ranks, const Case& run);

}  // namespace launch
