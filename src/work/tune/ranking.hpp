#pragma once

#include <optional>
#include <string>
#include <vector>

#include "work/tune/tuning.hpp"

namespace launch {

/// How one candidate did.
struct Standing {
  int trials = 0;
  int outliers = 0;  ///< Of those, the slow ones that the comparison leaves out.
  std::optional<double> median;
  std::optional<double> uncertainty;  ///< Half the width of a 95% interval, as a share of the median.
  std::optional<double> gain;         ///< How many times as good it is as the first candidate on as many nodes.
  std::optional<double> least_gain;   ///< In its place, where that candidate was cut short.
  bool tied = false;                  ///< It is the best of all, or cannot be told from that.
  std::string reason;                 ///< Why it has no median.
  std::string command;                ///< Left for the caller to fill in.
};

/// The pick for one node count, held against that for the fewest nodes.
struct Scaling {
  int candidate = 0;
  double speed_up = 1;
  double efficiency = 1;
  double node_hours = 0;  ///< Of one trial.
};

/// The answer of a tuning run. Each pick is the simplest of those that are tied for it.
struct Ranking {
  std::vector<Standing> standings;  ///< One for each candidate.
  std::vector<Scaling> scaling;     ///< One for each node count at which something worked.
  std::optional<int> fastest, cheapest;
  int untried = 0;
  int unmeasured = 0;  ///< Cut short before they printed the metric.
};

Ranking rank_candidates(const Tuning& tuning);

/// The first trial that failed; else the last one. There is at least one.
const Trial& trial_to_blame(const Tuning& tuning);
/// Why a search that has run to its end recommends nothing. Nothing if it has an answer, or was stopped.
std::optional<std::string> reason_for_no_answer(const Tuning& tuning);

struct TuningReport {
  Tuning tuning;
  Ranking ranking;
};

/// A candidate's options, with the user's own placement options before them.
Words placement_options(const Tuning& tuning, int candidate);

}  // namespace launch
