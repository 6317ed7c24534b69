#include "compose/compose.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/limits.hpp"
#include "model/job_file.hpp"
#include "model/wrapper_flags.hpp"
#include "sites.hpp"
#include "support.hpp"

namespace launch {
namespace {

TEST(Compose, PutsEachJobWhereItsSiteRunsIt) {
  struct Case {
    const char* platform;
    Change change;
    JobMode mode;
    const char* submit;
    const char* start;
  };
  const Change inside = [](JobRequest&, Site& site) {
    site.allocation = {.scheduler = "slurm", .id = "7", .nodes = 2};
  };
  const std::vector<Case> cases = {
      {"perlmutter", {}, JobMode::batch, "sbatch --parsable -J app -A x -q regular -t 60 -N 2", "srun -N 2 -n 8"},
      {"perlmutter", [](JobRequest& r, Site&) { r.where.interactive = true; }, JobMode::interactive, "salloc", "srun"},
      {"perlmutter", inside, JobMode::step, "", "srun -N 2 -n 8"},
      {"summit", {}, JobMode::batch, "bsub -J app", "jsrun -n 2 -r 1 -a 4"},
      {"polaris", {}, JobMode::batch, "qsub -N app", "mpiexec -n 8 --ppn 4"},
      {"tuolumne", {}, JobMode::batch, "flux batch", "flux run -N 2"},
      {"local", {}, JobMode::local, "", "mpirun -n 8 -H localhost:8"},
      {"local", [](JobRequest&, Site& s) { s.mpi.family = MpiFamily::mpich; }, JobMode::local, "",
       "mpirun -n 8 -launcher"},
      {"local", [](JobRequest&, Site& s) { s.mpi = {}; }, JobMode::local, "", "/bin/launch bind --launcher fork"}};
  for (const Case& c : cases) {
    const Composition made = composed(c.platform, "2:4", c.change);
    SCOPED_TRACE(submit_text(made) + "\n" + step_text(made));
    EXPECT_EQ(made.job.mode, c.mode);
    EXPECT_TRUE(submit_text(made).starts_with(c.submit));
    EXPECT_EQ(made.submit.argv.empty(), !made.job.is_submitted());
    EXPECT_TRUE(step_text(made).starts_with(c.start));
    EXPECT_EQ(made.job.layouts.at(0).ranks, 8);
  }
}

TEST(Compose, RoutesInput) {
  const InputStream small{InputStream::file, "/data/deck", 5, 10};
  const InputStream large{InputStream::file, "/data/deck", 5, limits::copied_input_bytes + 1};
  const InputStream deleted{InputStream::file, "", 0, limits::copied_input_bytes + 1};
  const InputStream pipe{InputStream::pipe};
  struct Case {
    const char* platform;
    InputStream stream;
    const char* named;
    int iterations;
    bool is_copied;
    const char* rank_reads;
    bool leaves_pipe;
  };
  const std::vector<Case> cases = {{"perlmutter", {}, "", 1, false, "", false},
                                   {"perlmutter", small, "", 1, true, "/out/run/input", false},
                                   {"perlmutter", large, "", 1, false, "/data/deck", false},
                                   {"perlmutter", deleted, "", 1, true, "/out/run/input", false},
                                   {"perlmutter", pipe, "", 1, false, "/out/run/input", true},
                                   {"local", pipe, "", 1, false, "", false},
                                   {"local", pipe, "", 2, false, "/out/run/input", true},
                                   {"perlmutter", pipe, "-", 1, true, "/out/run/input", false},
                                   {"local", small, "", 2, false, "", false},
                                   {"local", pipe, "-", 1, false, "", false},
                                   {"local", pipe, "-", 2, true, "", false}};
  for (const Case& c : cases) {
    SCOPED_TRACE(&c - cases.data());
    const Composition made = composed(c.platform, "1", [&](JobRequest& request, Site& site) {
      site.input.stream = c.stream;
      request.around.input = c.named;
      request.runs.resize(c.iterations);
    });
    Words flags = made.job.layouts.at(0).flags;
    append(flags, {"--", "app"});
    EXPECT_EQ(made.input_copy.has_value(), c.is_copied);
    EXPECT_EQ(parse_wrapper_words(flags).watch.input, c.rank_reads);
    EXPECT_EQ(made.leaves_pipe_unread, c.leaves_pipe);
  }
}

TEST(Compose, RunsEachBinaryWhereItCanRun) {
  struct Case {
    bool has_node_binary, interactive, allows_programs;
    const char* driver;
    const char* wrapper;
  };
  for (const Case& c : std::vector<Case>{{false, false, true, "/out/.launch/copy", "/out/.launch/copy"},
                                         {false, false, false, "/bin/launch", "/bin/launch"},
                                         {true, false, true, "/arm/launch", "/arm/launch"},
                                         {true, true, true, "/out/.launch/copy", "/arm/launch"}}) {
    const Composition made = composed("perlmutter", "1", [&](JobRequest& request, Site& site) {
      if (c.has_node_binary) site.node_binary = {"/arm/launch", true};
      request.where.interactive = c.interactive;
      site.output.allows_programs = c.allows_programs;
    });
    EXPECT_TRUE(made.script.ends_with(std::string("exec ") + c.driver + " drive /out/run\n")) << made.script;
    EXPECT_EQ(made.job.layouts.at(0).starts.at(0).wrapper.at(0), c.wrapper);
  }
}

TEST(Compose, RefusesWhatIsSureToFail) {
  const std::vector<std::tuple<const char*, Change, const char*>> cases = {
      {"perlmutter", [](JobRequest& r, Site&) { r.asks.account = ""; }, "needs an account"},
      {"perlmutter", [](JobRequest&, Site& s) { s.program.text = "#!/bin/sh\n#SBATCH -N 2\n"; }, "--runtime none"},
      {"perlmutter",
       [](JobRequest& r, Site&) {
         r.retry.attempts = 5;
         r.where.interactive = true;
       },
       "cannot be requeued"},
      {"perlmutter", [](JobRequest&, Site& s) { s.named_hosts = {{"a"}}; }, "the scheduler picks them"},
      {"polaris", [](JobRequest& r, Site&) { r.retry.attempts = 5; }, "--requeue cannot be used"},
      {"local", [](JobRequest&, Site& s) { s.program = {}; }, "was not found"},
      {"local",
       [](JobRequest& r, Site&) {
         r.retry.checkpoint = {"USR1", 60};
       },
       "give --time"},
      {"local", [](JobRequest&, Site& s) { s.mpi = {.needed = MpiFamily::mpich}; }, "mpirun is not on PATH"}};
  for (const auto& c : cases) {
    const std::string said = refusal([&] { composed(std::get<0>(c), "1:2", std::get<1>(c)); });
    EXPECT_TRUE(contains(said, std::get<2>(c))) << std::get<2>(c) << ": " << said;
  }
}

TEST(Compose, MakesAStepOfEachValueAndLeavesTheMpiOpenUntilAfterTheSetup) {
  const Composition made = composed("local", "1:2", [](JobRequest& request, Site&) {
    request.program = {"./app", "n=%%VALUE%%"};
    request.runs = {{"8"}, {"a b"}};
    request.around.setup = {"module load mpi"};
  });
  ASSERT_EQ(made.job.steps.size(), 2U);
  EXPECT_EQ(made.job.steps[1].programs.at(0).argv, (Words{"./app", "n=a b"}));
  EXPECT_GE(made.job.layouts.at(0).starts.size(), 3U);
}

TEST(DryRuns, FitOnAScreenAndDefineNoFunction) {
  const std::string text = pasteable_text(composed("perlmutter", "2:4"));
  EXPECT_LE(std::count(text.begin(), text.end(), '\n'), 20);
  EXPECT_FALSE(contains(text, "()"));
  EXPECT_TRUE(contains(text, "\nsbatch ") && contains(text, "\n  srun "));
}

TEST(JobFiles, HoldAnyWordsAndSeveralLayoutsAndPrograms) {
  Dice dice(11);
  const Words pieces = {
      "a", " ", "\n", "'", "\"", "\\", "$", "${task}", "--", "=", "#", "\xff", std::string(blank::task)};
  const auto word = [&] {
    std::string text;
    for (int n = dice.between(0, 4); n > 0; --n) text += pieces[dice.between(0, size_of(pieces) - 1)];
    return text;
  };
  for (int trial = 0; trial < 300; ++trial) {
    Job job{.run_directory = "/r", .working_directory = "/" + word(), .variables = {.exports = {{"A", word()}}}};
    for (const int ranks : {2, 5})
      job.layouts.push_back({.ranks = ranks, .flags = {word()}, .starts = {{"srun", {}, {"srun", word()}, {"w"}}}});
    job.steps = {{1, {{2, {word(), word()}}, {0, {word()}}}, word(), {{"B", word()}}}, {0, {{0, {word()}}}}};
    const std::string text = job_file_text(job);
    const Job read = parse_job_file(text, "/r");
    ASSERT_TRUE(read.steps == job.steps && read.layouts == job.layouts && read.variables == job.variables &&
                read.working_directory == job.working_directory)
        << text;
    EXPECT_NE(refusal([&] { parse_job_file(text.substr(0, text.rfind("\nstep ")), "/r"); }), "");
  }
}

TEST(Steps, GiveEachRankItsOwnProgramHoweverTheWordsArePacked) {
  const Step step{.programs = {{2, {"model", ":", "launch-word=x"}}, {0, {"server", "", "a b"}}}};
  for (const int most_words : {0, 2}) {
    const Words words = step_words({.flags = {"--size", "3"}}, {.wrapper = {"launch"}}, step, most_words);
    const RankSetup setup = parse_wrapper_words({words.begin() + 1, words.end()});
    EXPECT_FALSE(contains(words, ":"));
    EXPECT_EQ(program_of(setup, 1), step.programs[0].argv);
    EXPECT_EQ(program_of(setup, 2), step.programs[1].argv);
  }
}

}  // namespace
}  // namespace launch
