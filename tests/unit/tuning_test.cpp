#include <gtest/gtest.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "machines.hpp"
#include "model/program_word.hpp"
#include "sites.hpp"
#include "support.hpp"
#include "usage/metric.hpp"
#include "work/tune/tuning_job.hpp"

namespace launch {
namespace {

std::string labels_on(const Node& node, const JobRequest::Shape& shape = {}, const Words& ranks = {},
                      const Environment& environment = {}) {
  Site site = made_up_site("local");
  site.environment.insert(environment.begin(), environment.end());
  site.node = node;
  const Target target = choose_target({.program = {"./app"}, .shape = shape}, site);
  Words labels;
  for (const auto& candidate : candidates_for(target, lay_out(target).plan.node, {{1}, ranks}))
    labels.push_back(
        replace_all(replace_all(candidate.label().substr(2), " --pin-threads", "p"), " --threads-per-core ", "x"));
  return join(labels, " ");
}

TEST(Candidates, FollowTheHardware) {
  const Node epyc = load_synthetic_topology("pack:2 numa:4 l3:2 core:8 pu:2");
  EXPECT_EQ(labels_on(epyc), "1 1p 2 2x2 8 8p 16 16x2 32 32p 128 128x2");
  EXPECT_EQ(labels_on(load_synthetic_topology("pack:1 core:8 pu:1")), "1 1p 2 2p 4 4p 8");
  EXPECT_EQ(labels_on(load_synthetic_topology("pack:1 core:1 pu:1")), "1");
  EXPECT_EQ(labels_on(frontier_like()), "1 1p 4 4p 8 8p 16 16p 32 32p");
}

TEST(Candidates, AreNarrowedByTheUsersOptions) {
  const Node epyc = load_synthetic_topology("pack:2 numa:4 l3:2 core:8 pu:2");
  EXPECT_EQ(labels_on(epyc, {}, {"numa", "8", "3"}), "3 3p 3x2 3px2 8 8p 8x2 8px2");
  EXPECT_EQ(labels_on(epyc, {}, {"8"}, {{"OMP_NUM_THREADS", "4"}}), "8 8p");
  EXPECT_EQ(labels_on(epyc, {}, {"8"}, {{"OMP_PLACES", "cores"}, {"OMP_PROC_BIND", "spread"}}), "8 8x2");
  EXPECT_EQ(labels_on(epyc, {.openmp = false}), "1 2 8 16 32 128");
  EXPECT_EQ(labels_on(epyc, {.cores_per_rank = 16, .threads_per_core = 1, .pin_threads = true}), "1 2 8");
  EXPECT_EQ(labels_on(frontier_like(), {.openmp = false, .gpus_per_rank = 2}), "1 4");
}

TEST(Candidates, NameAProgramAndNotItsInterpreterOrWrapper) {
  for (const auto& [line, name] :
       std::map<std::string, std::string>{{"./app in", "./app"},
                                          {"a.py b.py", "a.py"},
                                          {"/usr/bin/python3.11 -u -W ignore a.py", "a.py"},
                                          {"python -m pkg.run x", "-m pkg.run"},
                                          {"-m pkg.run", "-m pkg.run"},
                                          {"env A=1 bash -e run.sh B=2", "run.sh"},
                                          {"julia --project=. -t 4 s.jl", "s.jl"},
                                          {"nice -n 5 timeout 1.5h ./app in", "./app"},
                                          {"time -p ./app in", "./app"},
                                          {"time -o in ./app", "./app"},
                                          {"numactl -m 0 taskset -c 0-3 unknown in", "unknown"},
                                          {"conda run -n work python a.py", "a.py"},
                                          {"uv run --with numpy a.py", "a.py"},
                                          {"python -m mpi4py a.py", "a.py"},
                                          {"python -m cProfile -s time -o in -m pkg", "-m pkg"},
                                          {"java -Xmx4g -jar a.jar", "a.jar"},
                                          {"sh -c code in", "code"},
                                          {"apptainer exec --nv a.sif ./app", "./app"},
                                          {"conda run -n in python -p a.py", "a.py"},
                                          {"pixi run -e in python a.py", "a.py"},
                                          {"uv run --env-file in a.py", "a.py"},
                                          {"julia --sysimage in a.jl", "a.jl"},
                                          {"taskset 0xff ./app", "./app"},
                                          {"setarch x86_64 -R ./app", "./app"},
                                          {"apptainer exec docker://image ./app", "./app"},
                                          {"R CMD BATCH a.R", "a.R"},
                                          {"time -p gmx mdrun", "gmx"},
                                          {"numactl -l lmp -in in", "lmp"},
                                          {"3d in", "3d"},
                                          {"bash -lc code", "bash -lc code"},
                                          {"python3", "python3"}})
    EXPECT_EQ(program_word(split(line, ' '), [](const std::string& word) { return word == "./app" || word == "in"; }),
              name)
        << line;
}

TEST(Metric, TakesTheLastMatchAsPeoplePrintIt) {
  for (const auto& [pattern, output, figure] : std::vector<std::tuple<std::string, std::string, double>>{
           {"Performance: +([0-9.]+)", "Performance: 1.0\nPerformance:   23.5  1.02\n", 23.5},
           {"took ([0-9.]+)", "It took 1.5.\r\n", 1.5},
           {"t=(\\S+)", "t=+1.5D+02", 150},
           {"^(\\d+)$", "7\n12\n3 x\n", 12},
           {"t=(.*)", "\xff\nt= 2e-3 \r\n", 0.002},
           {"t=([0-9.]+)", "t=1.5e+03\xff", 1500},
           {"t=([0-9.]+)", "t=2days, 12,5", 2},
           {"t=([0-9.]+)", "t=1.5,300", 1.5},
           {"([0-9.]+) s", "1.5e+03 s", 1500},
           {"([0-9.]+) s", "in 9.9e-01 s", 0.99},
           {"(\\d+) s", "1.5 s", 1.5},
           {"t=(\\d+)", "t=1.5", 1.5},
           {"^r,(\\d+),", "r,42,100", 42},
           {",([0-9.]+)$", "1,2,3.5", 3.5},
           {"([0-9]*)", "a 42 b", 42}})
    EXPECT_DOUBLE_EQ(Metric(pattern).figure_in(output), figure) << pattern;
  for (const char* output : {"", "t=", "t=nan", "t=inf", "t=-1", "t=0", "t=1,5", "t=1e999", "t=..."})
    EXPECT_NE(refusal([&] { Metric("t=(.*)").figure_in(output); }), "") << output;
  for (const char* output : {"t=1,234.5", "t=12,5", "t=5\nt=nan"})
    EXPECT_NE(refusal([&] { Metric("t=([0-9.]*)").figure_in(output); }), "") << output;
  EXPECT_NE(refusal([] { Metric("([0-9.]+) steps").figure_in("1,234.5 steps"); }).find("1,234.5"), std::string::npos);
}

TEST(Metric, GivesUpOnAPatternThatMatchesAllOverALongLine) {
  EXPECT_NE(refusal([] { Metric("1*x|(1)").figure_in(std::string(1'000'000, '1'), 0.01); }).find("too much"),
            std::string::npos);
}

TEST(Metric, IsFoundThoughTheSearchHasToWaitForACpu) {
  std::string output;
  for (int i = 0; i < 100'000; ++i) output += "t=1\n";
  const Metric metric("t=([0-9]+)");
  // The search stands still once it has run for a moment.
  std::signal(SIGVTALRM, [](int /*unused*/) { sleep(2); });
  const itimerval soon{.it_value = {.tv_usec = 1000}};
  setitimer(ITIMER_VIRTUAL, &soon, nullptr);

  EXPECT_EQ(metric.last_match(output, 1.9), "1");
}

TEST(TuningFile, HoldsAnyTextAndLosesOnlyALineThatIsNotWhole) {
  const Tuning tuning{{"/a b/it's", "local", "2 cores", 4},
                      17,
                      {"./app", "", "$x\ny", "\xff"},
                      {"--no-gpu"},
                      "(\\d+)$",
                      true,
                      {{1, 2}, {2, 4, true, 2, {{"x", "a=b c"}}}},
                      {{0, TrialKind::warm_up, 1e-7, 2}, {1, TrialKind::failed, 0, 1.0 / 3, 3, "it's 'broken'"}},
                      TuningEnd::budget};
  const std::string text = tuning_text(tuning);
  EXPECT_EQ(parse_tuning(text), tuning);
  EXPECT_EQ(parse_tuning(text + "trial 1 measured 'x"), tuning);
  EXPECT_NE(refusal([&] { parse_tuning(text + "trial 3 measured 1 1 0 ''\n"); }).find("damaged"), std::string::npos);
  EXPECT_NE(refusal([&] { parse_tuning("launch-tuning-2\n"); }).find("upgrade"), std::string::npos);
}

}  // namespace
}  // namespace launch
