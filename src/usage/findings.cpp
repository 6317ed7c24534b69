#include "usage/findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/id_set.hpp"
#include "usage/case.hpp"

namespace launch {

const Words& names_of(FindingKind /*unused*/) {
  static const Words names = {"idle-cores",    "crowded-cores",     "idle-gpu",     "imbalance",
                              "remote-memory", "memory-near-limit", "memory-unused"};
  return names;
}

double Case::most(double RankUse::*figure) const {
  double largest = unknown_figure;
  for (const auto& [number, rank] : use.ranks) largest = std::fmax(largest, rank.*figure);
  return largest;
}

double Case::node_hours() const {
  const double share =
      shape.is_shared && shape.node_cores > 0 ? shape.ranks_per_node * most(&RankUse::cores) / shape.node_cores : 1;
  return shape.nodes * std::fmin(1, share) * seconds / 3600;
}

Correction Case::reshaped(int ranks, int per_node) const {
  const int count = std::clamp(nodes_for(ranks, per_node), shape.least_nodes, shape.most_nodes);
  const int each = std::min(per_node, nodes_for(ranks, count));
  // --total-ranks may leave only the last node short.
  const bool is_short = ranks < count * each && ranks > (count - 1) * each;
  return {fmt::format("{}:{}", count, each), {{"total-ranks", is_short ? std::to_string(ranks) : ""}}};
}

Correction Case::with_cores(int ranks, int per_node, int cores) const {
  constexpr double mib_per_core = 256;  // Less than any site gives by default.
  Correction correction = reshaped(ranks, per_node);
  correction.settings.emplace_back("cores-per-rank", std::to_string(cores));
  // Fewer cores come with less memory, and more ranks on a node need more.
  const double need_mib = std::min(ranks, per_node) * most(&RankUse::most_memory_mib);
  const double has_mib = shape.asks_memory ? 0.8 * shape.memory_mib : mib_per_core * cores * std::min(ranks, per_node);
  if (shape.can_ask_memory && shape.can_share && need_mib > has_mib &&
      memory_with_room(need_mib) <= shape.node_memory_mib)
    correction.settings.emplace_back("mem", memory_value(memory_with_room(need_mib)));
  return correction;
}

std::string ranks_phrase(const std::vector<int>& ranks, const Case& run) {
  if (size_of(ranks) == run.shape.ranks) return ranks.size() == 1 ? "the rank" : "each rank";
  return (ranks.size() == 1 ? "rank " : "each of ranks ") + IdSet(ranks).brief_text();
}

int ranks_of(const Correction& correction) {
  const auto [nodes, each] = split_once(correction.spec, ':');
  for (const auto& [name, value] : correction.settings) {
    if (name == "total-ranks" && !value.empty()) return std::stoi(value);
  }
  return static_cast<int>(decimal(nodes).value_or(0) * decimal(each).value_or(0));
}

bool is_typical(State state, bool may_have_hung) {
  return !may_have_hung && (state == State::running || state == State::succeeded || state == State::time_limit ||
                            state == State::cancelled);
}

std::vector<Finding> find_waste(const StepUse& use, const RunShape& shape, State state, bool may_have_hung) {
  const Case run{use, shape, nodes_of(use, shape), use.seconds()};
  // The ranks of which we know nothing may have done all the work.
  if (!shape.takes_advice || run.seconds < shape.findings_seconds || size_of(use.ranks) != shape.ranks) return {};
  std::vector<Finding> findings;
  const auto add = [&](std::optional<Finding> finding) {
    if (!finding) return false;
    const int ranks = ranks_of(finding->correction);
    if (ranks > 0 && ranks != shape.ranks)
      finding->advice += fmt::format("; that makes {} in place of {}", count_of(ranks, "rank"), shape.ranks);
    findings.push_back(std::move(*finding));
    return true;
  };
  const bool is_short_of_memory = add(find_memory_near_limit(run));
  if (!is_typical(state, may_have_hung)) return findings;
  // Leaving cores idle is the usual way to give ranks more memory, and a full domain spills into others.
  const bool misuses_cores = add(find_crowded_cores(run)) || add(find_idle_gpu(run)) || add(find_imbalance(run)) ||
                             (!is_short_of_memory && add(find_idle_cores(run)));
  if (!is_short_of_memory && !misuses_cores) add(find_remote_memory(run));
  // Any other run might yet have needed it.
  if (state == State::succeeded) add(find_memory_unused(run));
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.node_hours > b.node_hours; });
  return findings;
}

}  // namespace launch
