#include "work/tune/search.hpp"

#include <algorithm>

#include "work/tune/estimates.hpp"

namespace launch {
namespace {

constexpr int least_trials = 2;   ///< One may be an outlier.
constexpr int clear_trials = 3;   ///< For a leader that is far ahead.
constexpr int leader_trials = 5;  ///< For any other, since it may lead by luck.
constexpr int most_trials = 10;
constexpr std::size_t rivals_per_round = 2;

/// The leader and its closest rivals; none where the race is decided.
std::vector<int> contenders(const Estimates& estimates, const std::vector<int>& group) {
  const auto best = estimates.leader(group);
  if (!best) return {};
  std::vector<std::pair<double, int>> rivals;
  bool is_clear = estimates[*best].outliers == 0;
  for (const int other : group) {
    if (other == *best || !estimates[other].median) continue;
    const double lead = estimates.lead(*best, other, size_of(group));
    is_clear = is_clear && lead > 3;
    if (lead <= 1 && estimates[other].trials < most_trials && !estimates.are_alike(*best, other))
      rivals.emplace_back(lead, other);
  }
  std::sort(rivals.begin(), rivals.end());
  rivals.resize(std::min(rivals.size(), rivals_per_round));
  std::vector<int> round;
  round.reserve(rivals.size() + 1);
  for (const auto& [lead, rival] : rivals) round.push_back(rival);
  const int wanted = !round.empty() ? most_trials : is_clear ? clear_trials : leader_trials;
  if (estimates[*best].kept < wanted && estimates[*best].trials < most_trials) round.push_back(*best);
  return round;
}

std::vector<int> next_round(const Estimates& estimates) {
  std::vector<int> round;
  for (const auto& group : estimates.groups()) {
    std::copy_if(group.begin(), group.end(), std::back_inserter(round),
                 [&](int i) { return !estimates[i].failure && estimates[i].trials < least_trials; });
  }
  if (!round.empty()) return round;
  for (const auto& group : estimates.groups()) {
    for (const int candidate : contenders(estimates, group)) round.push_back(candidate);
  }
  return round;
}

/// How long a good candidate takes on as many nodes; 0 where that is not known.
double usual_seconds(const Tuning& tuning, const Estimates& estimates, int candidate) {
  const auto group = std::find_if(estimates.groups().begin(), estimates.groups().end(),
                                  [&](const auto& members) { return candidate <= members.back(); });
  if (const auto best = estimates.leader(*group)) return *best == candidate ? 0 : estimates[*best].median_seconds;
  // The first to be tried may be a hundred times too slow. If the warm-up misleads, the second round mends that.
  for (const auto& trial : tuning.trials) {
    if (trial.kind == TrialKind::warm_up && estimates[candidate].trials == 0)
      return trial.seconds * tuning.candidates[trial.candidate].nodes / tuning.candidates[candidate].nodes;
  }
  return 0;
}

/// With a metric, the time is only a hint of the figure, and so gets more room.
double most_seconds_for(const Tuning& tuning, const Estimates& estimates, int candidate) {
  const double usual = usual_seconds(tuning, estimates, candidate);
  return usual == 0 ? 0 : (tuning.metric.empty() ? 2 : 5) * usual + 1;
}

/// On the most nodes, so that every node's caches are warm; and one from the middle, since the ends are often slow.
std::optional<int> warm_up_candidate(const Tuning& tuning, const Estimates& estimates) {
  const auto is_warm_up = [](const Trial& trial) { return trial.kind == TrialKind::warm_up; };
  if (std::any_of(tuning.trials.begin(), tuning.trials.end(), is_warm_up)) return std::nullopt;
  for (auto group = estimates.groups().rbegin(); group != estimates.groups().rend(); ++group) {
    std::vector<int> usable;
    std::copy_if(group->begin(), group->end(), std::back_inserter(usable),
                 [&](int i) { return !estimates[i].failure; });
    if (!usable.empty()) return usable[usable.size() / 2];
  }
  return std::nullopt;
}

}  // namespace

std::optional<NextTrial> Search::next(const Tuning& tuning) {
  const Estimates estimates(tuning);
  if (const auto candidate = warm_up_candidate(tuning, estimates)) return NextTrial{*candidate, true};
  if (round_.empty()) {
    round_ = next_round(estimates);
    std::shuffle(round_.begin(), round_.end(), engine_);
  }
  if (round_.empty()) return std::nullopt;
  const int candidate = round_.back();
  round_.pop_back();
  return NextTrial{candidate, false, most_seconds_for(tuning, estimates, candidate)};
}

}  // namespace launch
