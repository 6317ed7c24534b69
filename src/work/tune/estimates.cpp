#include "work/tune/estimates.hpp"

#include <algorithm>
#include <cmath>

namespace launch {
namespace {

constexpr double least_noise = 0.005;
constexpr double least_gap = 0.01;  ///< A smaller difference is always a tie.
constexpr double sure_gap = 0.1;    ///< With few trials, the t-test alone would call almost any difference a tie.
constexpr double near_lead = 0.4;   ///< Slower candidates are often noisier too, and say nothing of the leaders' noise.
constexpr double erratic_spread = 0.2;
constexpr double usual_drift = 0.002;  ///< For each trial. A drift that the trials do not bear out is shrunk towards 0.

struct Sample {
  double moment = 0;
  double score = 0;
};
using Samples = std::vector<Sample>;

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values.empty() ? 0 : (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// Any more slow trials than this are the program's own doing.
int most_outliers(int trials) { return std::max(1, trials / 5); }

/// Whatever disturbs a trial makes it slower, so only slow ones are dropped.
void drop_outliers(std::vector<Samples>& all) {
  std::vector<double> steps;
  for (const auto& own : all) {
    for (std::size_t i = 1; i < own.size(); ++i) steps.push_back(std::abs(own[i].score - own[i - 1].score));
  }
  // The median step between two trials is about one standard deviation.
  const double limit = std::clamp(6 * median_of(steps), 0.2, 0.7);
  for (auto& own : all) {
    std::vector<double> scores;
    scores.reserve(own.size());
    for (const auto& sample : own) scores.push_back(sample.score);
    std::sort(scores.begin(), scores.end());
    if (scores.size() < 2) continue;
    const double most =
        std::max(scores[(scores.size() - 1) / 2] + limit, scores[size_of(scores) - 1 - most_outliers(size_of(scores))]);
    std::erase_if(own, [&](const Sample& sample) { return sample.score > most; });
  }
}

/// Sums over the deviations of samples from their candidate's means.
struct Sums {
  double moments = 0, products = 0, scores = 0;
  int freedom = 0;

  double spread() const { return std::sqrt(scores / freedom); }
};

Sums sums_of(const Samples& samples, const Estimate& estimate) {
  Sums sums{.freedom = std::max(0, size_of(samples) - 1)};
  for (const auto& sample : samples) {
    sums.moments += std::pow(sample.moment - estimate.moment, 2);
    sums.products += (sample.moment - estimate.moment) * (sample.score - estimate.score);
    sums.scores += std::pow(sample.score - estimate.score, 2);
  }
  return sums;
}

/// Leaves out a candidate that is far more erratic than most. It would make all the others seem tied, and with it.
Sums pool(std::vector<Sums> all) {
  std::sort(all.begin(), all.end(), [](const Sums& a, const Sums& b) { return a.spread() < b.spread(); });
  Sums pooled;
  for (const auto& own : all) {
    if (own.spread() > std::max(erratic_spread, 4 * all[(all.size() - 1) / 2].spread())) break;
    pooled = {pooled.moments + own.moments, pooled.products + own.products, pooled.scores + own.scores,
              pooled.freedom + own.freedom};
  }
  return pooled;
}

/// The quantile of Student's t that is as unlikely as `z` is for a normal distribution, by Peiser's series.
double t_for(double z, int freedom) {
  const double part = (z * z + 1) / (4 * freedom);
  return z * (1 + part + 2 * part * part);
}

/// What one candidate's trials have shown.
struct Observed {
  std::vector<double> figures;
  std::vector<double> seconds;
  bool has_ended = false;  ///< Some trial was not cut short.
};

void observe(const Tuning& tuning, int moment, Estimate& estimate, Observed& observed, Samples& samples) {
  const Trial& trial = tuning.trials[moment];
  if (trial.kind == TrialKind::warm_up) return;
  ++estimate.trials;
  if (trial.kind == TrialKind::failed) {
    estimate.failure = trial;
    return;
  }
  observed.seconds.push_back(trial.seconds);
  if (trial.figure == 0) return;
  samples.push_back({static_cast<double>(moment), std::log(trial.figure) * (tuning.maximize ? -1 : 1)});
  observed.figures.push_back(trial.figure);
  if (trial.kind == TrialKind::measured) observed.has_ended = true;
}

void sum_up(const Observed& observed, const Samples& kept, Estimate& estimate) {
  estimate.kept = size_of(kept);
  estimate.outliers = size_of(observed.seconds) - estimate.kept;
  for (const auto& sample : kept) {
    estimate.score += sample.score / estimate.kept;
    estimate.moment += sample.moment / estimate.kept;
  }
  estimate.median_seconds = median_of(observed.seconds);
  const int without_figure = size_of(observed.seconds) - size_of(observed.figures);
  if (observed.has_ended && !estimate.failure && without_figure <= most_outliers(estimate.trials)) {
    estimate.median = median_of(observed.figures);
  }
}

}  // namespace

Estimates::Estimates(const Tuning& tuning) : tuning_(tuning), all_(tuning.candidates.size()), spreads_(all_.size()) {
  std::vector<Samples> samples(all_.size());
  std::vector<Observed> observed(all_.size());
  for (int i = 0; i < size_of(tuning.trials); ++i) {
    const int candidate = tuning.trials[i].candidate;
    observe(tuning, i, all_[candidate], observed[candidate], samples[candidate]);
  }
  drop_outliers(samples);
  for (int i = 0; i < size_of(all_); ++i) {
    if (i == 0 || tuning.candidates[i].nodes != tuning.candidates[i - 1].nodes) groups_.emplace_back();
    groups_.back().push_back(i);
    sum_up(observed[i], samples[i], all_[i]);
  }

  std::vector<Sums> near;
  for (const auto& group : groups_) {
    const auto best = leader(group);
    for (const int i : group) {
      const Sums own = sums_of(samples[i], all_[i]);
      if (own.freedom == 0) continue;
      spreads_[i] = own.spread();
      if (all_[i].median && all_[i].score <= all_[*best].score + near_lead) near.push_back(own);
    }
  }
  const Sums pooled = pool(std::move(near));
  freedom_ = pooled.freedom;
  if (freedom_ == 0) return;
  const double weight =
      pooled.moments + std::max(least_noise * least_noise, pooled.scores / freedom_) / (usual_drift * usual_drift);
  // With few trials a slope would explain the noise away.
  const double drift = freedom_ < 4 ? 0 : pooled.products / weight;
  noise_ = std::max(least_noise, std::sqrt(std::max(0.0, pooled.scores - drift * pooled.products) / freedom_));
  drift_variance_ = noise_ * noise_ / weight;
  for (auto& estimate : all_) estimate.score -= drift * estimate.moment;
}

double Estimates::score_of(int candidate, bool by_cost) const {
  return all_[candidate].score + (by_cost ? std::log(tuning_.candidates[candidate].nodes) : 0);
}

double Estimates::error_between(int a, int b) const {
  return std::sqrt(noise_ * noise_ * (1.0 / all_[a].kept + 1.0 / all_[b].kept) +
                   drift_variance_ * std::pow(all_[a].moment - all_[b].moment, 2));
}

std::optional<int> Estimates::leader(const std::vector<int>& among, bool by_cost) const {
  std::optional<int> best;
  for (const int i : among) {
    if (all_[i].median && (!best || score_of(i, by_cost) < score_of(*best, by_cost))) best = i;
  }
  return best;
}

double Estimates::lead(int best, int other, int peers, bool by_cost) const {
  // A sole winner has to beat every other, which chance does less easily the more there are.
  const double z = 1.42 + 2.2 / std::max(2, peers);
  double gap = freedom_ == 0 ? sure_gap : std::max(least_gap, t_for(z, freedom_) * error_between(best, other));
  if (freedom_ < 3) gap = std::min(gap, std::max(sure_gap, 3 * error_between(best, other)));
  return (score_of(other, by_cost) - score_of(best, by_cost)) / gap;
}

bool Estimates::are_alike(int a, int b) const {
  return freedom_ > 0 &&
         std::abs(all_[a].score - all_[b].score) + error_between(a, b) * t_for(1.96, freedom_) < 2 * least_gap;
}

std::optional<double> Estimates::uncertainty(int candidate) const {
  if (freedom_ == 0 || !all_[candidate].median) return std::nullopt;
  return t_for(1.96, freedom_) * std::max(noise_, spreads_[candidate]) / std::sqrt(all_[candidate].kept);
}

}  // namespace launch
