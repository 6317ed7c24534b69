#include "work/tune/search.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "support.hpp"
#include "work/tune/ranking.hpp"

namespace launch {
namespace {

struct Bench {
  std::vector<double> seconds;  ///< Each candidate's true time.
  double noise = 0.05;
  double drift = 0;  ///< For each trial.
  int one_slow_in = 50;
};

Tuning one_node_with(int candidates) {
  Tuning tuning{.program = {"./app"}};
  for (int i = 1; i <= candidates; ++i) tuning.candidates.push_back({.ranks = i});
  return tuning;
}

Tuning searched(Tuning tuning, const Bench& bench, Dice& dice) {
  const auto uniform = [&] { return dice.between(1, 1'000'000) / 1'000'001.0; };
  Search search(dice.between(0, 1'000'000));
  while (const auto next = search.next(tuning)) {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    double seconds =
        bench.seconds[next->candidate] * (1 + bench.noise * radius * std::cos(2 * std::numbers::pi * uniform()));
    seconds *= std::exp(bench.drift * size_of(tuning.trials)) * (dice.one_in(bench.one_slow_in) ? 3 : 1);
    const bool is_cut = next->most_seconds > 0 && seconds > next->most_seconds;
    if (is_cut) seconds = next->most_seconds;
    tuning.trials.push_back({next->candidate,
                             next->is_warm_up ? TrialKind::warm_up
                             : is_cut         ? TrialKind::cut
                                              : TrialKind::measured,
                             seconds, seconds});
  }
  return tuning;
}

int count_tied(const Ranking& ranking) {
  return static_cast<int>(
      std::count_if(ranking.standings.begin(), ranking.standings.end(), [](const Standing& one) { return one.tied; }));
}

/// Up to 10% over forty trials, either way.
double some_drift(Dice& dice) { return dice.between(-25, 25) / 10'000.0; }

TEST(Search, FindsACandidateThatIsTenPercentBetterInFortyTrials) {
  Dice dice(1);
  int found = 0;
  int trials = 0;
  for (int i = 0; i < 1000; ++i) {
    Bench bench{std::vector<double>(12, 60), 0.05, some_drift(dice)};
    const int winner = dice.between(0, 11);
    bench.seconds[winner] = 54;
    const Tuning tuning = searched(one_node_with(12), bench, dice);
    found += rank_candidates(tuning).fastest == winner ? 1 : 0;
    trials += size_of(tuning.trials);
  }
  RecordProperty("found", found);
  RecordProperty("trials", trials);
  EXPECT_GE(found, 950);
  EXPECT_LE(trials, 40'000);
}

TEST(Search, SeldomDeclaresAWinnerAmongEquals) {
  for (const auto& [candidates, searches] : {std::pair{12, 1000}, {3, 300}, {2, 300}}) {
    Dice dice(2);
    int ties = 0;
    for (int i = 0; i < searches; ++i) {
      const Bench bench{std::vector<double>(candidates, 60), 0.05, some_drift(dice)};
      ties += count_tied(rank_candidates(searched(one_node_with(candidates), bench, dice))) > 1 ? 1 : 0;
    }
    RecordProperty("ties_of_" + std::to_string(candidates), ties);
    EXPECT_GE(10 * ties, 9 * searches) << candidates;
  }
}

TEST(Search, WarmsUpOnceAndThenTakesTurnsInRandomOrder) {
  std::set<int> firsts;
  Dice dice(3);
  for (int i = 0; i < 20; ++i) {
    const Tuning tuning = searched(one_node_with(4), {{6000, 60, 100, 61}, 0.01, 0, 1'000'000}, dice);
    EXPECT_EQ(tuning.trials[0].kind, TrialKind::warm_up);
    EXPECT_EQ(count_trials(tuning) + 1, size_of(tuning.trials));
    std::set<int> round;
    for (int at = 1; at <= 4; ++at) round.insert(tuning.trials[at].candidate);
    EXPECT_EQ(round.size(), 4);
    firsts.insert(tuning.trials[1].candidate);
    const Ranking ranking = rank_candidates(tuning);
    EXPECT_EQ(ranking.standings[2].trials, 2);
    for (const auto& trial : tuning.trials) EXPECT_LT(trial.seconds, 220);
    EXPECT_GE(ranking.standings[1].least_gain, 1.9);
  }
  EXPECT_EQ(firsts.size(), 4);
}

TEST(Search, TellsALargeGapFromATieAfterOneTrialOfEach) {
  for (const auto& [seconds, fastest] : {std::pair{70.0, 1}, {95.0, 0}}) {
    Tuning tuning = one_node_with(2);
    tuning.trials = {{0, TrialKind::measured, 100, 100}, {1, TrialKind::measured, seconds, seconds}};
    EXPECT_EQ(rank_candidates(tuning).fastest, fastest);
  }
}

/// Each candidate's figures come round in turn. 0 stands for a trial that is cut before it prints its metric.
Ranking ranked_in_cycles(const std::vector<std::vector<double>>& cycles, unsigned seed, const char* metric = "") {
  Tuning tuning = one_node_with(size_of(cycles));
  tuning.metric = metric;
  Search search(seed);
  std::vector<unsigned> turns(cycles.size(), seed);
  while (const auto next = search.next(tuning)) {
    const std::vector<double>& cycle = cycles[next->candidate];
    const double figure = cycle[turns[next->candidate]++ % cycle.size()];
    const TrialKind kind = figure == 0 ? TrialKind::cut : TrialKind::measured;
    tuning.trials.push_back({next->candidate, next->is_warm_up ? TrialKind::warm_up : kind, figure, figure});
  }
  return rank_candidates(tuning);
}

TEST(Search, IsNotMisledByACandidateThatIsOftenSlow) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(ranked_in_cycles({{10}, {8, 20}}, seed).fastest, 0) << seed;
    EXPECT_EQ(ranked_in_cycles({{8, 20}, {10}}, seed).fastest, 1) << seed;
    EXPECT_EQ(ranked_in_cycles({{12}, {10}, {8, 20}}, seed).fastest, 1) << seed;
    EXPECT_EQ(ranked_in_cycles({{8, 8, 30}, {10}}, seed).fastest, 1) << seed;
    const Ranking ranking = ranked_in_cycles({{100.5, 0, 0}, {100}}, seed, "(.*)");
    EXPECT_EQ(ranking.fastest, 1) << seed;
    EXPECT_EQ(ranking.unmeasured, 1) << seed;
  }
}

TEST(Search, NamesTheFastestAndTheCheapestNodeCount) {
  Dice dice(4);
  const Tuning candidates{.program = {"./app"}, .candidates = {{1, 1}, {1, 4}, {2, 1}, {2, 4}, {4, 1}, {4, 4}, {8, 4}}};
  const Ranking ranking =
      rank_candidates(searched(candidates, {{120, 100, 60, 40, 25, 30, 25}, 0, 0, 1'000'000}, dice));
  EXPECT_EQ(ranking.fastest, 4);
  EXPECT_EQ(ranking.cheapest, 3);
  EXPECT_EQ(count_tied(ranking), 2);
  ASSERT_EQ(ranking.scaling.size(), 4);
  EXPECT_DOUBLE_EQ(ranking.scaling[3].speed_up, 4);
  EXPECT_DOUBLE_EQ(ranking.scaling[3].efficiency, 0.5);
  EXPECT_EQ(ranking.standings[3].gain, 1.5);
}

}  // namespace
}  // namespace launch
