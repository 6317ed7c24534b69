// The figures of a job with several steps or attempts.
#include <gtest/gtest.h>

#include "record/judge.hpp"
#include "usage/stages.hpp"

namespace launch {
namespace {

std::string attempt_of(double start, double seconds, double cpu_seconds, double peak_kib) {
  const double end = start + seconds;
  return event::start(start, "n1", "7") + event::used(cpu_seconds, peak_kib, end) + event::step({}, start, end);
}

Usage whole_usage(const std::string& events, const std::optional<JobReport>& report = std::nullopt) {
  return judge(parse_status_file(events), report).usage;
}

TEST(WholeJob, AttemptsAddUpWithoutTheTimeInTheQueue) {
  const Usage usage = whole_usage(attempt_of(100, 60, 50, 9000) + event::milestone(Milestone::requeue) +
                                  attempt_of(500, 10, 8, 2000) + event::end(0, 510, 0));
  EXPECT_EQ(usage.elapsed_seconds, 70);
  EXPECT_EQ(usage.cpu_seconds, 58);
  EXPECT_EQ(usage.peak_memory_kib, 9000);
}

TEST(WholeJob, ACancelledJobRanUntilItsRanksWereGone) {
  const std::string events = attempt_of(100, 10, 8, 2000) + event::running({1, "a", 2}) +
                             event::milestone(Milestone::stopped) + event::used(20, 1000, 135);
  const Usage usage = whole_usage(events, JobReport{.state = State::cancelled});
  EXPECT_EQ(usage.elapsed_seconds, 35);
  EXPECT_EQ(usage.cpu_seconds, 28);
}

TEST(WholeJob, TheTimeOfAStepThatLeftNothingIsUnknown) {
  const std::string events = attempt_of(100, 10, 8, 2000) + event::running({1, "a", 2});
  EXPECT_EQ(whole_usage(events, JobReport{.state = State::node_lost}).elapsed_seconds, 0);
}

TEST(WholeJob, OneAttemptWithoutCpuTimeMakesTheSumUnknown) {
  const std::string events = attempt_of(100, 60, unknown_figure, 9000) + attempt_of(500, 10, 8, 2000);
  EXPECT_EQ(whole_usage(events + event::end(0, 510, 0)).cpu_seconds, 0);
}

TEST(WholeJob, TheAccountingCountsWhereItSawProcessesThatWeDidNot) {
  const std::string events = attempt_of(100, 60, 0.1, 2000) + event::end(0, 160, 0);
  const Usage usage = whole_usage(events, JobReport{.state = State::succeeded, .usage = {61, 240, 9000}});
  EXPECT_EQ(usage.elapsed_seconds, 60);
  EXPECT_EQ(usage.cpu_seconds, 240);
  EXPECT_EQ(usage.peak_memory_kib, 9000);
}

TEST(WholeJob, OurFiguresCountWhereTheAccountingSawLittleMore) {
  const std::string events = attempt_of(100, 60, 235, 2000) + event::end(0, 160, 0);
  const Usage usage = whole_usage(events, JobReport{.state = State::succeeded, .usage = {61, 240, 9000}});
  EXPECT_EQ(usage.cpu_seconds, 235);
  EXPECT_EQ(usage.peak_memory_kib, 2000);
}

TEST(WholeJob, AStatusFileWithoutTheNewWordsKeepsItsFigures) {
  const Usage usage = whole_usage("format 2\nstart 100 n1 7\nready\nused 8.000 2000\nstep 0 0 100 109\nend 0 110 0\n");
  EXPECT_EQ(usage.elapsed_seconds, 10);
  EXPECT_EQ(usage.cpu_seconds, 8);
}

StepUse steady_stage(double seconds, double busy_cores, double memory_mib) {
  StepUse use;
  use.ranks[0] = {.seconds = seconds,
                  .has_ended = true,
                  .cpus = 4,
                  .cpu_seconds = seconds * busy_cores,
                  .memory_mib = memory_mib,
                  .cpu = Series(seconds, {busy_cores})};
  use.gpus[{0, 0}] = {.seconds = seconds, .watts = 100 * busy_cores};
  return use;
}

StepUse two_stages() {
  StepUse whole = steady_stage(8, 4, 900);
  append_stage(whole, steady_stage(24, 1, 200));
  return whole;
}

TEST(Stages, TimesAddUpAndThePeakIsTheHighest) {
  const RankUse rank = two_stages().ranks.at(0);
  EXPECT_EQ(rank.seconds, 32);
  EXPECT_EQ(rank.cpu_seconds, 56);
  EXPECT_EQ(rank.memory_mib, 900);
}

TEST(Stages, FollowEachOtherInTheCharts) {
  const Series cpu = two_stages().ranks.at(0).cpu;
  EXPECT_NEAR(cpu.at(7), 4, 0.05);
  EXPECT_NEAR(cpu.at(9), 1, 0.05);
  EXPECT_NEAR(cpu.at(31), 1, 0.05);
}

TEST(Stages, PowerIsTheMeanOverTime) { EXPECT_EQ(two_stages().gpus.begin()->second.watts, 175); }

}  // namespace
}  // namespace launch
