#include "usage/findings.hpp"

#include <gtest/gtest.h>

#include "support.hpp"
#include "usage_samples.hpp"

namespace launch {
namespace {

/// Each finding's kind and correction.
std::string verdict(const SampleRun& run, State state = State::succeeded, bool may_have_hung = false) {
  Words findings;
  for (const auto& finding : find_waste(run.use, run.shape, state, may_have_hung)) {
    Words words = {std::string(name_of(finding.kind))};
    if (!finding.correction.spec.empty()) words.push_back(finding.correction.spec);
    for (const auto& [name, value] : finding.correction.settings) {
      if (!value.empty()) words.push_back(fmt::format("{}={}", name, value));
    }
    findings.push_back(join(words, " "));
  }
  return join(findings, "; ");
}

TEST(Findings, EachFaultGetsOneWithItsCorrection) {
  using R = RankUse;
  const std::vector<std::pair<SampleRun, std::string>> cases = {
      {SampleRun().work(1), "idle-cores 1:8 cores-per-rank=1"},
      {SampleRun().work(3.9).with(&RunShape::can_share, true), "idle-cores 1:8 cores-per-rank=4 mem=96G"},
      {SampleRun().work(1).with(&RunShape::least_nodes, 2), "idle-cores 2:25"},
      {SampleRun().work(16, 48).each(&R::thread_setting, 64), "crowded-cores env=OMP_NUM_THREADS=16"},
      {SampleRun().work(16, 48).each(&R::thread_setting, 64).each(&R::excess_variables, 3),
       "crowded-cores env=OMP_NUM_THREADS=16 env=MKL_NUM_THREADS=16"},
      {SampleRun().work(16, 200), "crowded-cores"},
      {SampleRun().work(16, 200).each(&R::busy_cpus, unknown_figure), "crowded-cores"},
      {SampleRun().work(16, 16), "crowded-cores 4:2 cores-per-rank=32"},
      {SampleRun().work(1, 15).each(&R::busy_cpus, 1), "crowded-cores env=OMP_PROC_BIND=false"},
      {SampleRun().work(8, 8).each(&R::node_cpus, 32), "crowded-cores 4:2"},
      {SampleRun().work(1).gpus({0, 0, 0, 0}), "idle-gpu 2:4 gpu=false"},
      {SampleRun().work(1).gpus({0.9, 0, 0.9, 0, 0.9, 0, 0.9, 0}), "idle-gpu 2:4 gpus-per-rank=1"},
      {SampleRun().gpus({1, 0, 0, 0}).with(&RunShape::shows_all_gpus, true), "idle-gpu gpu-visibility=own"},
      {SampleRun().gpus({1, 1, 0, 0}), "idle-gpu 1:4 gpus-per-rank=1"},
      {SampleRun().work(0.1, 0, 2), "imbalance 1:2 cores-per-rank=14"},
      {SampleRun().each(&R::remote_share, 0.6), "remote-memory strict-memory=true"},
      {SampleRun().each(&R::remote_share, 0.6).each(&R::domain_mib, 4096), "remote-memory 4:2 cores-per-rank=32"},
      {SampleRun().each(&R::lopsided_share, 0.5).each(&R::has_mpi, true), "remote-memory 2:numa"},
      {SampleRun().hold(60 << 10), "memory-near-limit 4:2"},
      {SampleRun().share(34 << 10), "memory-near-limit mem=48G"},
      {SampleRun().share(200 << 10), "memory-unused mem=48G"},
      // A full node explains both the idle cores and the pages that spilled.
      {SampleRun().hold(60 << 10).work(1).each(&R::remote_share, 0.5), "memory-near-limit 4:2"}};
  for (const auto& [run, expected] : cases) EXPECT_EQ(verdict(run), expected);
}

TEST(Findings, NoneForARunThatMayBeHealthy) {
  using R = RankUse;
  SampleRun serial_start;
  std::vector<double> phases(40, 1);
  std::fill(phases.begin() + 28, phases.end(), 16);
  serial_start.work(5.5).each(&R::cpu, Series(sample_seconds / 40, phases));
  SampleRun lacks_a_rank = SampleRun().work(1);
  lacks_a_rank.use.ranks.erase(3);
  const std::vector<std::pair<SampleRun, const char*>> cases = {
      {SampleRun(), "busy"},
      {SampleRun().work(10), "mostly busy"},
      {serial_start, "a long serial start"},
      {lacks_a_rank, "a rank that was not measured"},
      {SampleRun().work(1).each(&R::seconds, 29), "short"},
      {SampleRun().work(0.3).gpus({0.9, 0.8, 0.4, 0.9}), "idle cores beside busy GPUs"},
      {SampleRun().work(0.3).gpus(std::vector<double>(4, unknown_figure)), "GPUs that cannot be read"},
      {SampleRun().work(2, 0, 1).each(&R::has_mpi, true), "MPI may hide the balance"},
      {SampleRun().work(4, 12), "another job took its cores"},
      {SampleRun().work(1, 2).each(&R::cores, 1).each(&R::cpus, 1).each(&R::busy_cpus, 1), "threads that take turns"},
      {SampleRun().work(16, 4), "a few helper threads"},
      {SampleRun().work(1).hold(40 << 10), "cores left idle for their memory"},
      {SampleRun().work(unknown_figure, unknown_figure).hold(unknown_figure), "an unreadable /proc"},
      {SampleRun().each(&R::lopsided_share, 0.5), "one process cannot be divided"},
      {SampleRun().each(&R::remote_share, 0.9).hold(20), "few remote pages"},
      {SampleRun().share(200 << 10).with(&RunShape::is_shared, false), "spare memory on a whole node"},
      {SampleRun().work(1).with(&RunShape::takes_advice, false), "a sweep"}};
  for (const auto& [run, why] : cases) EXPECT_EQ(verdict(run), "") << why;
}

TEST(Findings, ARunThatFailedOrHungShowsOnlyItsMemory) {
  EXPECT_EQ(verdict(SampleRun().work(1), State::failed), "");
  EXPECT_EQ(verdict(SampleRun().work(1), State::time_limit, true), "");
  EXPECT_EQ(verdict(SampleRun().share(200 << 10), State::running), "");
  EXPECT_EQ(verdict(SampleRun().share(34 << 10), State::out_of_memory), "memory-near-limit mem=48G");
}

TEST(Findings, AShortParallelPhaseKeepsEnoughCores) {
  std::vector<double> phases(40, 1);
  std::fill(phases.begin() + 37, phases.end(), 16);
  EXPECT_EQ(verdict(SampleRun().each(&RankUse::cpu, Series(sample_seconds / 40, phases))),
            "idle-cores 1:8 cores-per-rank=4");
}

TEST(Findings, TheSavingIsInNodeHours) {
  const SampleRun run = SampleRun().work(1);
  EXPECT_DOUBLE_EQ(find_waste(run.use, run.shape, State::succeeded, false).at(0).node_hours, 2);
}

TEST(Findings, EveryCorrectionFitsTheMachine) {
  Dice dice(15);
  int corrections = 0;
  for (int round = 0; round < 1000; ++round) {
    SampleRun run;
    run.work(dice.between(0, 16), dice.one_in(3) ? dice.between(0, 200) : 0).hold(1 << dice.between(0, 16));
    run.work(dice.between(0, 16), 0, dice.between(1, 16)).each(&RankUse::remote_share, dice.between(0, 4) / 10.0);
    if (dice.one_in(2)) run.share(1 << dice.between(10, 18));
    run.shape.least_nodes = dice.between(1, 2);
    run.shape.most_nodes = dice.between(2, 5);
    for (const auto& finding : find_waste(run.use, run.shape, State::succeeded, false)) {
      EXPECT_TRUE(finding.node_hours >= 0 && finding.node_hours <= 4) << verdict(run);
      if (finding.correction.spec.empty()) continue;
      const auto [nodes, ranks] = split_once(finding.correction.spec, ':');
      EXPECT_TRUE(std::stoi(nodes) >= run.shape.least_nodes && std::stoi(nodes) <= run.shape.most_nodes);
      int cores = 1;
      for (const auto& [name, value] : finding.correction.settings)
        cores = name == "cores-per-rank" ? std::stoi(value) : cores;
      EXPECT_LE(std::stoi(ranks) * cores, 64) << verdict(run);
      ++corrections;
    }
  }
  EXPECT_GT(corrections, 100);
}

}  // namespace
}  // namespace launch
