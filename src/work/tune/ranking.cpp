#include "work/tune/ranking.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/units.hpp"
#include "work/tune/estimates.hpp"

namespace launch {
namespace {

class Ranker {
 public:
  explicit Ranker(const Tuning& tuning) : tuning_(tuning), estimates_(tuning), everyone_(tuning.candidates.size()) {
    std::iota(everyone_.begin(), everyone_.end(), 0);
  }

  Ranking run() const {
    Ranking ranking;
    std::vector<int> finalists;
    for (const auto& group : estimates_.groups()) {
      for (const int candidate : group) ranking.standings.push_back(standing_of(candidate, group.front()));
      const std::vector<int> tied = tied_with_best(group, group, false);
      finalists.insert(finalists.end(), tied.begin(), tied.end());
      if (const auto pick = simplest(tied)) ranking.scaling.push_back({*pick});
    }
    const std::vector<int> fastest = tied_with_best(finalists, everyone_, false);
    for (const int candidate : fastest) ranking.standings[candidate].tied = true;
    ranking.fastest = simplest(fastest);
    ranking.cheapest = simplest(tied_with_best(finalists, everyone_, true));
    for (auto& row : ranking.scaling) {
      const int first = ranking.scaling.front().candidate;
      const int nodes = tuning_.candidates[row.candidate].nodes;
      row.speed_up = gain_of(row.candidate, first).value_or(1);
      row.efficiency = row.speed_up * tuning_.candidates[first].nodes / nodes;
      row.node_hours = nodes * estimates_[row.candidate].median_seconds / 3600;
    }
    for (const int i : everyone_) {
      const Estimate& estimate = estimates_[i];
      if (estimate.trials == 0) {
        ++ranking.untried;
      } else if (!tuning_.metric.empty() && !estimate.median && !estimate.failure) {
        ++ranking.unmeasured;
      }
    }
    return ranking;
  }

 private:
  /// Those of `among` that the best of `field` has not beaten.
  std::vector<int> tied_with_best(std::vector<int> among, const std::vector<int>& field, bool by_cost) const {
    const auto best = estimates_.leader(field, by_cost);
    std::erase_if(among, [&](int i) {
      return !best || !estimates_[i].median || estimates_.lead(*best, i, size_of(field), by_cost) > 1;
    });
    return among;
  }

  std::optional<int> simplest(const std::vector<int>& among) const {
    const auto complexity = [&](int i) {
      const Candidate& candidate = tuning_.candidates[i];
      return std::tuple(candidate.nodes, candidate.options().size(), candidate.ranks, i);
    };
    if (among.empty()) return std::nullopt;
    return *std::min_element(among.begin(), among.end(), [&](int a, int b) { return complexity(a) < complexity(b); });
  }

  std::optional<double> gain_of(int candidate, int baseline) const {
    const auto& own = estimates_[candidate].median;
    const auto& other = estimates_[baseline].median;
    if (!own || !other) return std::nullopt;
    return tuning_.maximize ? *own / *other : *other / *own;
  }

  Standing standing_of(int candidate, int baseline) const {
    const Estimate& estimate = estimates_[candidate];
    Standing standing{estimate.trials, estimate.outliers, estimate.median, estimates_.uncertainty(candidate),
                      gain_of(candidate, baseline)};
    const Estimate& first = estimates_[baseline];
    if (estimate.median && !first.median && first.trials > 0 && !first.failure && tuning_.metric.empty())
      standing.least_gain = std::floor(10 * first.median_seconds / *estimate.median) / 10;
    if (estimate.failure) {
      standing.reason = estimate.failure->reason;
    } else if (estimate.trials == 0) {
      standing.reason = "not tried";
    } else if (!estimate.median) {
      standing.reason = fmt::format(
          "{} cut short after {}",
          tuning_.metric.empty() ? "far behind, and" : "not measured:", seconds_text(estimate.median_seconds));
    }
    return standing;
  }

  const Tuning& tuning_;
  Estimates estimates_;
  std::vector<int> everyone_;
};

}  // namespace

Ranking rank_candidates(const Tuning& tuning) { return Ranker(tuning).run(); }

const Trial& trial_to_blame(const Tuning& tuning) {
  const auto failed = std::find_if(tuning.trials.begin(), tuning.trials.end(),
                                   [](const Trial& trial) { return trial.kind == TrialKind::failed; });
  return failed == tuning.trials.end() ? tuning.trials.back() : *failed;
}

std::optional<std::string> reason_for_no_answer(const Tuning& tuning) {
  if (tuning.end != TuningEnd::settled && tuning.end != TuningEnd::budget) return std::nullopt;
  const Ranking ranking = rank_candidates(tuning);
  if (ranking.untried > 0) return "--budget is too small for one trial of each candidate";
  if (ranking.fastest || tuning.trials.empty()) return std::nullopt;
  const Trial& trial = trial_to_blame(tuning);
  return fmt::format("no candidate worked; {}: {}", tuning.candidates[trial.candidate].label(), trial.reason);
}

Words placement_options(const Tuning& tuning, int candidate) {
  Words words = tuning.given;
  append(words, tuning.candidates[candidate].options());
  return words;
}

}  // namespace launch
