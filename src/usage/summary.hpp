#pragma once

#include "model/run_shape.hpp"
#include "model/tasks.hpp"
#include "usage/chart.hpp"
#include "usage/measures.hpp"

/// A step's measurements, with like ranks, nodes and GPUs folded. A group's figures are the means of its members'.
namespace launch {

struct RankGroup {
  std::vector<int> ranks;
  Words hosts;
  double cores = unknown_figure;
  double busy_cores = unknown_figure;
  double wait_share = unknown_figure;  ///< Of the time in which its threads wanted a CPU.
  double threads = unknown_figure;
  double memory_mib = unknown_figure;
  double remote_share = unknown_figure;
};

struct NodeGroup {
  Words hosts;
  double ranks = 0;
  double busy_cores = unknown_figure;
  double memory_mib = unknown_figure;
  double limit_mib = unknown_figure;
};

struct GpuGroup {
  int count = 0;
  Words hosts;
  Words names;
  double busy_share = unknown_figure;
  double memory_mib = unknown_figure;
  double total_mib = unknown_figure;
  double watts = unknown_figure;
};

/// The largest groups come first.
struct UsageSummary {
  std::vector<SlowNode> slow_nodes;  ///< Of a farm; its caller adds them.
  double seconds = 0;
  int measured_ranks = 0;
  double cpu_seconds = unknown_figure;
  double largest_process_kib = unknown_figure;
  std::vector<RankGroup> ranks;
  std::vector<NodeGroup> nodes;
  std::vector<GpuGroup> gpus;
  std::vector<Chart> charts;
};

UsageSummary summarize(const StepUse& use, const RunShape& shape);

}  // namespace launch
