#include <gtest/gtest.h>

#include "usage/silence.hpp"
#include "usage/stacks.hpp"
#include "usage/summary.hpp"
#include "usage_samples.hpp"

namespace launch {
namespace {

TEST(Series, StaysSmallAndKeepsItsShapeOverAWeek) {
  constexpr int week = 7 * 86400;
  SeriesRecorder means, peaks(SeriesRecorder::peak);
  for (int second = 0; second < week; second += 30) {
    means.add(second, second + 30, second < week / 2 ? 2 : 64);
    peaks.add(second, second + 30, second == 3000 ? 900 : 10);
  }
  const Series series = Series::parse(means.series().text()).value();
  EXPECT_LT(series.text().size(), 64U);
  EXPECT_NEAR(series.at(week / 4.0), 2, 0.6);
  EXPECT_NEAR(series.at(week - 1), 64, 0.6);
  EXPECT_EQ(peaks.series()[0], 900);
}

TEST(Series, AGapIsUnknownAndNotZero) {
  SeriesRecorder recorder;
  recorder.add(0, 1, 3);
  recorder.add(1, 2, unknown_figure);
  EXPECT_FALSE(is_known(recorder.series().at(1.5)));
  EXPECT_EQ(mean_of(values_of(recorder.series())), 3);
}

TEST(UsageLines, ComeBackAndADamagedOneIsSkipped) {
  const std::string text = SampleRun().gpus({1, unknown_figure}).use.text();
  StepUse whole, damaged;
  whole.add(text);
  EXPECT_EQ(whole.text(), text);
  damaged.add(replace_all(text, "r 3 n1 7200 ", "r 3 n1 7201 ") + "r 9\n");
  EXPECT_EQ(damaged.ranks.size(), 7U);
}

TEST(UsageLines, TheLastOfARankWinsInAnyOrder) {
  const std::string early = use_line(RankUse{.host = "n", .seconds = 1, .cpu_seconds = 1});
  const std::string late = use_line(RankUse{.host = "n", .seconds = 2, .cpu_seconds = 5});
  for (const auto& text : {early + late, late + early}) {
    StepUse use;
    use.add(text);
    EXPECT_EQ(use.ranks.at(0).cpu_seconds, 5);
  }
}

TEST(UsageSummary, FoldsLikeRanksAndNamesTheOutlier) {
  const SampleRun run = SampleRun().work(14.5, 0, 3).work(1, 0, 7).gpus({1, 1, 0.95, 0});
  const UsageSummary summary = summarize(run.use, run.shape);
  ASSERT_EQ(summary.ranks.size(), 2U);
  EXPECT_EQ(summary.ranks[1].ranks, std::vector<int>{7});
  EXPECT_EQ(summary.ranks[1].hosts, Words{"n2"});
  EXPECT_EQ(summary.gpus.at(1).names, Words{"3"});
  ASSERT_EQ(summary.charts.size(), 4U);
  for (const auto& chart : summary.charts) {
    for (const auto& line : split(chart_text(chart), '\n')) EXPECT_LE(line.size(), 80U);
  }
}

TEST(Silence, IsLongOnlyIfItIsUnusualForTheJob) {
  const auto before_stop = [](const std::vector<double>& outputs, double now) {
    Silence silence(0);
    for (const double time : outputs) silence.hear(time);
    return silence.before_stop(now);
  };
  EXPECT_EQ(before_stop({1, 2, 3}, 603), 600);
  EXPECT_EQ(before_stop({1, 2, 3, 603}, 604), 600);  // The starter's last words.
  EXPECT_EQ(before_stop({1}, 20), 0);
  EXPECT_EQ(before_stop({500, 1000}, 1450), 0);
}

const StackTool& tool_named(std::string_view name) {
  return *std::find_if(stack_tools().begin(), stack_tools().end(), [&](const auto& tool) { return tool.name == name; });
}

TEST(Stacks, EachToolGivesTheSameFramesWithoutTheInsideOfMpi) {
  const Words expected = {"MPI_Recv", "solve", "main"};
  EXPECT_EQ(frames_in(tool_named("eu-stack"),
                      "TID 7:\n#0  0x01 sched_yield\n#1  0x02\n#2  0x03 PMPI_Recv\n#3  0x04 solve\n#4  0x05 main\n"
                      "#5  0x06 __libc_start_main@@GLIBC_2.34\n#6  0x07 _start\n"),
            expected);
  EXPECT_EQ(frames_in(tool_named("gdb"),
                      "0x01 in poll ()\n#0  0x01 in poll () from /lib/libc.so.6\n#1  0x02 in PMPI_Recv () from /l.so\n"
                      "#2  solve (n=3) at a.c:4\n#3  0x04 in main ()\n[Inferior 1 detached]\n"),
            expected);
  EXPECT_EQ(frames_in(tool_named("py-spy"),
                      "Process 7: python\n\nThread 7 (idle)\n    wait (a.py:3)\n    <module> (a.py:9)\n"
                      "Thread 8 (idle)\n    other (b.py:1)\n"),
            (Words{"wait (a.py:3)", "<module> (a.py:9)"}));
  EXPECT_EQ(frames_in(tool_named("gdb"), "#0  0x01 in ?? ()\n"), Words{});
}

TEST(Stacks, TheSameCallFromAnotherPlaceIsAnotherStack) {
  const auto stack = [](int rank, const char* address) {
    const std::string output = fmt::format("#0  0x7f0001 PMPI_Recv\n#1  {} main\n", address);
    return RankStack{1, rank, "n", "a", "", "", frames_in(tool_named("eu-stack"), output)};
  };
  EXPECT_EQ(stacks_text({stack(0, "0x5511c9"), stack(1, "0x5671c9")}, {}, {}),
            "ranks 0-1 on n: a\n    MPI_Recv\n    main\n");
  EXPECT_TRUE(stacks_text({stack(0, "0x5511c9"), stack(1, "0x5671c9"), stack(2, "0x551204")}, {}, {})
                  .starts_with("rank 2 on n: a\n    MPI_Recv\n    main at ...204\n"));
}

TEST(Stacks, TheOddOnesComeFirst) {
  std::vector<RankStack> stacks;
  for (int rank = 0; rank < 5; ++rank) {
    const RankStack stack{1, rank, fmt::format("n{}", rank / 2), "a", "", "", {rank == 3 ? "read" : "MPI_Barrier"}};
    stacks.push_back(parse_stack(stack_line(stack)).value());
  }
  EXPECT_EQ(stacks_text(stacks, {5, 6}, {}),
            "ranks 5-6: ended\n\nrank 3 on n1: a\n    read\n\nranks 0-2,4 on n[0-2]: a\n    MPI_Barrier\n");
}

}  // namespace
}  // namespace launch
