#include "work/tune/candidates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "model/grid.hpp"
#include "model/tokens.hpp"
#include "plan/planner.hpp"

namespace launch {
namespace {

constexpr int most_rank_counts = 6;
constexpr int usual_candidates = 12;

/// Whether so many ranks get cores of their own, and leave no GPU idle or more crowded than another.
bool suits_node(const Node& node, const JobRequest::Shape& shape, int ranks) {
  const int gpus = size_of(node.gpus);
  if (ranks < 1 || ranks > limits::ranks_per_node) return false;
  if (gpus > 0 && !shape.gpus_per_rank && gpus % ranks != 0 && ranks % gpus != 0) return false;
  try {
    const Plan plan =
        make_plan(node, {.ranks = ranks, .cores_per_rank = shape.cores_per_rank, .gpus_per_rank = shape.gpus_per_rank});
    return !plan.shares_cores && plan.ranks.front().cores > shape.reserved_cores.value_or(0);
  } catch (const Error&) {
    return false;
  }
}

/// The counts that follow the hardware, most promising first.
std::vector<int> natural_counts(const Node& node, const JobRequest::Shape& shape) {
  const int cores = size_of(node.cores);
  const int gpus = size_of(node.gpus);
  std::set<std::pair<int, int>> caches;
  for (const auto& core : node.cores) caches.emplace(core.package, core.cache);
  return {shape.cores_per_rank > 0 ? cores / shape.cores_per_rank : 0,
          gpus / std::max(1, shape.gpus_per_rank.value_or(1)),
          2 * gpus,
          gpus == 0 ? cores : 0,
          ranks_per_node(node, RanksPer::numa),
          ranks_per_node(node, RanksPer::socket),
          size_of(caches),
          4 * gpus};
}

std::set<int> rank_counts(const Node& node, const JobRequest::Shape& shape) {
  std::set<int> counts = {1};
  for (const int count : natural_counts(node, shape)) {
    if (size_of(counts) < most_rank_counts && suits_node(node, shape, count)) counts.insert(count);
  }
  // Then the widest gaps are filled, with counts that divide each domain evenly.
  const int cores = size_of(node.cores);
  const int domains = ranks_per_node(node, RanksPer::numa);
  std::vector<int> even;
  for (int count = domains; count < cores && node.gpus.empty(); count += domains) {
    if (cores % count == 0 && suits_node(node, shape, count)) even.push_back(count);
  }
  const auto distance = [&](int count) {
    double least = INFINITY;
    for (const int other : counts) least = std::min(least, std::abs(std::log(1.0 * count / other)));
    return least;
  };
  while (size_of(counts) < most_rank_counts && !even.empty()) {
    const auto farthest =
        std::max_element(even.begin(), even.end(), [&](int a, int b) { return distance(a) < distance(b); });
    counts.insert(*farthest);
    even.erase(farthest);
  }
  return counts;
}

std::set<int> named_counts(const Node& node, const Words& words) {
  std::set<int> counts;
  for (const auto& word : words) {
    const Spec spec = parse_spec("1:" + word);
    counts.insert(spec.per == RanksPer::number ? spec.ranks : from_origin("--ranks", [&] {
      return ranks_per_node(node, spec.per);
    }));
  }
  return counts;
}

/// Each count as it is, and then as many with other threads as make a dozen.
std::vector<Candidate> placements(const Target& target, const Node& node, const std::set<int>& counts) {
  const JobRequest& request = target.request;
  const bool has_threads = request.shape.openmp != false && !target.runtime->traits.sizes_itself;
  // The user's own variables win over both options, which would then change nothing.
  const Environment inherited = job_environment(request, target.site.environment);
  const bool is_pinned =
      request.shape.pin_threads || (inherited.contains("OMP_PLACES") && inherited.contains("OMP_PROC_BIND"));
  const bool varies_pinning = has_threads && !request.was_asked("pin-threads") && !is_pinned;
  const int hardware = has_threads && request.shape.threads_per_core == 0 && users_thread_count(inherited).empty()
                           ? std::min(hardware_threads_of(node), limits::threads_per_core)
                           : 1;
  std::vector<Candidate> chosen;
  std::vector<std::pair<int, Candidate>> variants;  // With their turns, which spread both kinds over the counts.
  for (const int ranks : counts) {
    const int turn = size_of(chosen) % 2;
    chosen.push_back({.ranks = ranks});
    const bool has_cores = request.shape.cores_per_rank != 1 && size_of(node.cores) / ranks > 1;
    if (varies_pinning && has_cores) variants.emplace_back(turn, Candidate{1, ranks, true});
    if (hardware > 1) variants.emplace_back(has_cores ? 1 - turn : 0, Candidate{1, ranks, false, hardware});
    if (hardware > 1 && varies_pinning) variants.emplace_back(2, Candidate{1, ranks, true, hardware});
  }
  std::stable_sort(variants.begin(), variants.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  for (const auto& [turn, variant] : variants) {
    if (size_of(chosen) < usual_candidates) chosen.push_back(variant);
  }
  const auto order = [](const Candidate& one) { return std::tuple(one.ranks, one.threads_per_core, one.pins_threads); };
  std::sort(chosen.begin(), chosen.end(), [&](const auto& a, const auto& b) { return order(a) < order(b); });
  return chosen;
}

}  // namespace

std::vector<Candidate> candidates_for(const Target& target, const Node& node, const TuneRequest& tune) {
  const std::vector<Candidate> each = placements(
      target, node, tune.ranks.empty() ? rank_counts(node, target.request.shape) : named_counts(node, tune.ranks));
  const std::vector<Axis> grid(tune.grid.begin(), tune.grid.end());
  const int points = count_points(grid);
  const std::int64_t count = std::int64_t{points} * size_of(each) * size_of(tune.nodes);
  if (count > limits::candidates) {
    throw Error(
        fmt::format("NODES, --ranks and --grid make {} candidates, and the limit is {}", count, limits::candidates),
        "give fewer values");
  }
  std::vector<Candidate> candidates;
  for (const int nodes : tune.nodes) {
    for (Candidate candidate : each) {
      candidate.nodes = nodes;
      for (int point = 0; point < points; ++point) {
        add_point(grid, point, candidates.emplace_back(candidate).values);
      }
    }
  }
  return candidates;
}

std::string users_thread_count(const Environment& environment) {
  const std::string threads = value_of(environment, "OMP_NUM_THREADS");
  return threads == value_of(environment, "LAUNCH_THREADS") ? "" : threads;
}

Candidate usual_candidate(const TuneRequest& tune) {
  Candidate candidate{.nodes = tune.nodes.back()};
  for (const auto& text : tune.grid) {
    const Axis axis(text);
    candidate.values.emplace_back(axis.name(), axis.value(0));
  }
  return candidate;
}

JobRequest request_for(JobRequest request, const Candidate& candidate) {
  request.spec = parse_spec(candidate.spec());
  request.shape.pin_threads = request.shape.pin_threads || candidate.pins_threads;
  if (candidate.threads_per_core > 0) request.shape.threads_per_core = candidate.threads_per_core;
  JobRequest::Around& around = request.around;
  for (Words* words : {&request.program, &around.wrapper, &around.legate_args, &around.container.mounts})
    *words = command_with_values(*words, candidate.values);
  around.container.image = with_values(around.container.image, candidate.values);
  for (auto& [name, value] : around.env) value = with_values(value, candidate.values);
  return request;
}

}  // namespace launch
