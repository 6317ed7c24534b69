#include <fmt/core.h>

#include <algorithm>

#include "usage/case.hpp"

namespace launch {
namespace {

struct GpuCount {
  int idle = 0;
  int most_in_use = 0;  ///< On one node. Those that could not be read count too.
  int most_held = 0;
  double busiest_idle = 0;  ///< The highest point of any idle one.
};

GpuCount count_gpus_in_use(const Case& run) {
  GpuCount count;
  std::map<int, std::pair<int, int>> by_reader;
  for (const auto& [place, gpu] : run.use.gpus) {
    const std::vector<double> busy = values_of(gpu.busy);
    const double read_seconds =
        gpu.busy.point_seconds() * static_cast<double>(std::count_if(busy.begin(), busy.end(), is_known));
    const bool is_idle = read_seconds > 0.7 * run.seconds && mean_of(busy) < 0.03 && usual_peak_of(busy) < 0.05;
    auto& [held, in_use] = by_reader[gpu.rank];
    count.most_held = std::max(count.most_held, ++held);
    count.most_in_use = std::max(count.most_in_use, is_idle ? in_use : ++in_use);
    if (!is_idle) continue;
    ++count.idle;
    for (const double value : busy) count.busiest_idle = std::fmax(count.busiest_idle, value);
  }
  return count;
}

}  // namespace

std::optional<Finding> find_idle_gpu(const Case& run) {
  const RunShape& shape = run.shape;
  const GpuCount count = count_gpus_in_use(run);
  const int all = size_of(run.use.gpus);
  // A few idle ones among many are a program's servers, or what its problem leaves over.
  if (count.idle == 0 || 4 * count.idle < all) return std::nullopt;
  Finding finding{.kind = FindingKind::idle_gpu,
                  .evidence = all == 1 ? "its GPU was idle"
                                       : fmt::format("{} of its {} GPUs {} idle", count.idle, all,
                                                     count.idle == 1 ? "was" : "were"),
                  .node_hours = run.node_hours() * count.idle / all};
  Correction& correction = finding.correction;
  const int each = count.most_held / shape.ranks_per_node;
  if (count.idle == all && count.busiest_idle < 0.02) {
    finding.advice = "use a build of the program for GPUs, or ask for none";
    correction = run.reshaped(shape.ranks, shape.ranks_per_node);
    correction.settings.insert(correction.settings.end(),
                               {{"gpu", "false"}, {"gpus-per-rank", ""}, {"gpu-type", ""}, {"node-type", ""}});
  } else if (const int used = std::max(1, run.nodes_for(count.most_in_use, shape.ranks_per_node)); used < each) {
    finding.advice = fmt::format("give each rank {}, or run a rank for each GPU", count_of(used, "GPU"));
    correction = run.reshaped(shape.ranks, shape.ranks_per_node);
    correction.settings.emplace_back("gpus-per-rank", std::to_string(used));
  } else if (count.idle == all) {
    finding.advice = "the program gives its GPUs too little work; look at its input and batch size";
  } else if (shape.shows_all_gpus && count.most_in_use == 1) {
    finding.advice = "every rank seems to use the first GPU; let each see only its own";
    correction.settings = {{"gpu-visibility", "own"}};
  } else {
    const int ranks = std::max(1, shape.ranks * (all - count.idle) / all);
    finding.advice = "give every rank work for its GPU, or run fewer ranks";
    correction = run.reshaped(ranks, shape.ranks_per_node);
    correction.settings.emplace_back("gpus-per-rank", std::to_string(std::max(1, each)));
  }
  return finding;
}

}  // namespace launch
