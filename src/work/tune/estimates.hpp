#pragma once

#include <optional>
#include <vector>

#include "work/tune/tuning.hpp"

namespace launch {

/// What the trials say of one candidate. A score is the logarithm of a figure, with the sign that makes lower better.
struct Estimate {
  int trials = 0;  ///< All but the warm-up.
  int kept = 0;    ///< Of those, the ones that are no outliers.
  int outliers = 0;
  std::optional<Trial> failure;
  std::optional<double> median;  ///< Nothing where it failed, or too many trials were cut short.
  double median_seconds = 0;
  double score = 0;   ///< The mean of those kept, without the drift.
  double moment = 0;  ///< Their mean place among all trials.
};

/// The statistics of a tuning run. docs/tuning.md describes the method.
class Estimates {
 public:
  explicit Estimates(const Tuning& tuning);

  const Estimate& operator[](int candidate) const { return all_[candidate]; }

  /// The candidates of each node count.
  const std::vector<std::vector<int>>& groups() const { return groups_; }

  /// The one with the best score among those that have a median. With `by_cost`, a score counts the nodes too.
  std::optional<int> leader(const std::vector<int>& among, bool by_cost = false) const;

  /// How far `other` is behind `best`, in units of the least gap that is not a tie among `peers` candidates.
  double lead(int best, int other, int peers, bool by_cost = false) const;

  /// Whether more trials could not show a difference between them that matters.
  bool are_alike(int a, int b) const;

  /// Half the width of a 95% interval, as a share of the figure. Nothing before any candidate has two trials.
  std::optional<double> uncertainty(int candidate) const;

 private:
  double score_of(int candidate, bool by_cost) const;
  double error_between(int a, int b) const;

  const Tuning& tuning_;
  std::vector<Estimate> all_;
  std::vector<std::vector<int>> groups_;
  std::vector<double> spreads_;  ///< Each candidate's own standard deviation.
  double noise_ = 0;             ///< The standard deviation of one trial, pooled over those that are near the lead.
  int freedom_ = 0;              ///< Its degrees of freedom.
  double drift_variance_ = 0;
};

}  // namespace launch
