#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/units.hpp"
#include "usage/case.hpp"

namespace launch {
namespace {

std::string size_text(double mib) { return memory_text(std::max<std::int64_t>(1, std::llround(mib))); }

/// A rank that has more of the node has more of its NUMA domains.
Correction wider_ranks(const Case& run) {
  const RunShape& shape = run.shape;
  const int per_node = std::max(1, shape.ranks_per_node / 2);
  const int cores = shape.node_cores / per_node;
  return cores > run.most(&RankUse::cores) ? run.with_cores(shape.ranks, per_node, cores) : Correction{};
}

}  // namespace

int memory_with_room(double peak_mib) {
  const double wanted = std::min(1e9, 1.5 * peak_mib);
  const double unit = wanted < 4096 ? 256 : 1024;
  return static_cast<int>(std::max(1.0, std::ceil(wanted / unit)) * unit);
}

std::string memory_value(int mib) { return mib % 1024 == 0 ? fmt::format("{}G", mib / 1024) : fmt::format("{}M", mib); }

std::optional<Finding> find_memory_near_limit(const Case& run) {
  const RunShape& shape = run.shape;
  const auto fullness = [](const NodeLoad& node) { return known_or(node.memory_mib / node.limit_mib, 0); };
  const NodeLoad& node =
      *std::max_element(run.nodes.begin(), run.nodes.end(),
                        [&](const NodeLoad& a, const NodeLoad& b) { return fullness(a) < fullness(b); });
  if (fullness(node) < 0.85) return std::nullopt;
  // Running out would lose the whole run.
  Finding finding{.kind = FindingKind::memory_near_limit,
                  .evidence = fmt::format("the ranks on {} used {} of {}", node.host, size_text(node.memory_mib),
                                          size_text(node.limit_mib)),
                  .advice = "make the problem smaller, or choose nodes with more memory",
                  .node_hours = run.node_hours()};
  const int wanted =
      std::min(memory_with_room(node.memory_mib), shape.node_memory_mib > 0 ? shape.node_memory_mib : INT_MAX);
  const bool is_our_limit = shape.memory_mib > 0 && shape.memory_mib <= node.limit_mib;
  if ((is_our_limit || shape.can_ask_memory) && node.memory_mib < 0.8 * wanted && wanted > 1.1 * node.limit_mib) {
    finding.advice = "ask for more memory";
    finding.correction.settings = {{"mem", memory_value(wanted)}};
  } else if (const int fewer = shape.ranks_per_node / 2; fewer > 0) {
    finding.advice = fmt::format("run {} on each node", count_of(fewer, "rank"));
    finding.correction = run.reshaped(shape.ranks, fewer);
  }
  return finding;
}

std::optional<Finding> find_memory_unused(const Case& run) {
  constexpr double least_mib = 512;
  const RunShape& shape = run.shape;
  double peak = 0;
  for (const auto& node : run.nodes)
    peak = is_known(node.most_memory_mib) ? std::max(peak, node.most_memory_mib) : shape.memory_mib;
  const int wanted = memory_with_room(peak);
  if (!shape.is_shared || !shape.asks_memory || 3 * peak > shape.memory_mib || shape.memory_mib - wanted < least_mib)
    return std::nullopt;
  const double share =
      shape.node_memory_mib > 0 ? static_cast<double>(shape.memory_mib - wanted) / shape.node_memory_mib : 0;
  return Finding{.kind = FindingKind::memory_unused,
                 .evidence = fmt::format("no node used more than {} of the {} that it asked for", size_text(peak),
                                         size_text(shape.memory_mib)),
                 .advice = "ask for less memory, so that it starts sooner and leaves room for others",
                 .correction = {.settings = {{"mem", memory_value(wanted)}}},
                 .node_hours = shape.nodes * share * run.seconds / 3600};
}

std::optional<Finding> find_remote_memory(const Case& run) {
  constexpr double least_share = 0.3;
  constexpr double least_mib = 32;
  constexpr double remote_cost = 0.3;  // Of the time, for a program that waits only for remote memory.
  // Only an MPI program can be given more and smaller ranks.
  const auto far_share = [](const RankUse& rank) {
    return rank.remote_share + (rank.has_mpi ? rank.lopsided_share : 0);
  };
  std::vector<int> ranks;
  for (const auto& [number, rank] : run.use.ranks) {
    if (far_share(rank) >= least_share && far_share(rank) * rank.memory_mib >= least_mib) ranks.push_back(number);
  }
  if (ranks.empty()) return std::nullopt;
  const RankUse& rank = run.use.ranks.at(ranks.front());
  Finding finding{.kind = FindingKind::remote_memory,
                  .evidence = fmt::format("{} had {:.0f}% of its {} in other NUMA domains than the cores that use it",
                                          ranks_phrase(ranks, run), 100 * far_share(rank), size_text(rank.memory_mib)),
                  .node_hours = run.node_hours() * far_share(rank) * remote_cost};
  const bool is_forced = rank.forced_share > rank.remote_share / 2;
  if (rank.remote_share < far_share(rank) / 2) {
    finding.advice = "have each thread be the first to touch its data, or run a rank for each NUMA domain";
    finding.correction = {fmt::format("{}:numa", run.shape.nodes), {{"total-ranks", ""}, {"cores-per-rank", ""}}};
  } else if (is_forced && run.shape.has_binder) {
    finding.advice = "leave out the --wrapper, since launch places the memory";
    finding.correction.settings = {{"wrapper", ""}};
  } else if (is_forced || rank.memory_mib > 0.7 * rank.domain_mib) {
    finding.advice = is_forced ? "the program chooses its own NUMA nodes; stop that, or give each rank more domains"
                               : "a rank needs more memory than its own domains have; give it more of them";
    finding.correction = wider_ranks(run);
  } else {
    finding.advice = "keep each rank's memory in its own domains";
    finding.correction.settings = {{"strict-memory", "true"}};
  }
  return finding;
}

}  // namespace launch
