#pragma once

#include "model/run_shape.hpp"
#include "usage/measures.hpp"

namespace launch {

/// The ranks of one node together.
struct NodeLoad {
  std::string host;
  std::vector<const RankUse*> ranks;
  std::vector<double> memory;  ///< Over time.
  double memory_mib = unknown_figure;
  double most_memory_mib = 0;
  double limit_mib = unknown_figure;
};

/// It refers to `use`.
std::vector<NodeLoad> nodes_of(const StepUse& use, const RunShape& shape);

/// The points of every figure that is summed over ranks.
constexpr int chart_points = 64;

/// Adds a series to `sum`, whose points divide `seconds` evenly. What it does not know adds nothing.
void add_series(std::vector<double>& sum, const Series& series, double seconds);

/// Of the time in which a rank's threads wanted a CPU, the share in which they had none.
double wait_share_of(const RankUse& use);

}  // namespace launch
