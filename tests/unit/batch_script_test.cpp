#include <gtest/gtest.h>

#include <fmt/core.h>
#include "record/judge.hpp"
#include "support.hpp"
#include "work/script/script_text.hpp"

namespace launch {
namespace {

ScriptText script_for(const char* scheduler, const std::string& text) {
  return read_script(text, "job.sh", &scheduler_named(scheduler));
}

TEST(BatchScript, HasTheDirectivesThatItsSchedulerReads) {
  struct Row {
    const char* scheduler;
    const char* text;
    Words words;
  };
  const std::vector<Row> rows = {
      {"slurm", "#!/bin/sh\n\n# why\n#SBATCH -N 2 # don't\n##SBATCH -t 1\n# SBATCH -t 2\n", {"-N", "2"}},
      {"slurm", "\xEF\xBB\xBF#!/bin/sh\r\n#SBATCH -J 'a #1'\r\n", {"-J", "a #1"}},
      {"slurm", "#!/bin/sh\r#SBATCH -N1\r", {"-N1"}},
      {"slurm", "#!/bin/sh\n#SBATCH -N1\ncat <<-'E'\n#SBATCH -N2\n\tE\n", {"-N1"}},
      {"slurm", "#!/bin/sh\n#SBATCH -N1\necho \"#!/bin/sh\n#SBATCH -N2\n\" >next\n", {"-N1"}},
      {"slurm", "#!/bin/csh\n#SBATCH -N1\ncat >next <<END\n#SBATCH -N2\nEND\n", {"-N1"}},
      {"slurm", "#!/usr/bin/env python3\n#SBATCH -N1\ntext = '''\n#SBATCH -N2\n'''\n", {"-N1"}},
      {"slurm", "#!/bin/sh\n#SBATCH -N1\ndate\n#SBATCH lines stand above\n#PBS -q x\n", {"-N1"}},
      {"pbs", ":\n  #PBS -l a=1 \\\n -q x\n", {"-l", "a=1", "-q", "x"}},
      {"flux", "#!/bin/sh\n##  FLUX: -N1\n", {"-N1"}},
      {"flux", "#!/bin/sh\nset -e\n#flux: -N1\n", {"-N1"}},
  };
  for (const Row& row : rows) EXPECT_EQ(script_for(row.scheduler, row.text).directives, row.words) << row.text;
}

TEST(BatchScript, IsRefusedWhereADirectiveWouldBeIgnored) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"#!/bin/sh\nset -e\n#SBATCH -N1\n", "line 3: Slurm would ignore '#SBATCH -N1', since line 2"},
      {"#!/bin/sh\n#SBATCH -N1\ncat <<E\nE\n#SBATCH -t 5\n", "line 5"},
      {"#!/bin/csh\n#SBATCH -N1\ncat <<E\nE\n#SBATCH -t 5\n", "line 5"},
      {"#!/bin/python\n'''About.'''\n#SBATCH -t 5\n", "line 3"},
      {"#!/bin/sh\n #SBATCH -N1\n", "line 2: Slurm would ignore '#SBATCH -N1', since it is indented"},
      {"#!/bin/sh\n#$ -cwd\n", "line 2 has '#$ -cwd'"},
      {"#!/bin/sh\nsbatch <<E\n#SBATCH -N1\nE\n", "no #SBATCH lines of its own"},
      {"#!/bin/sh\n#SBATCH --test-only\n", "no batch job"},
  };
  for (const auto& row : rows) {
    const std::string said = refusal([&] { script_for("slurm", row.first); });
    EXPECT_TRUE(contains(said, row.second)) << row.first << said;
  }
}

TEST(BatchScript, LosesOnlyTheOptionsThatHideItsId) {
  EXPECT_EQ(script_for("slurm", "#SBATCH\t--wait --wait-all-nodes=1\necho --wait").text,
            "#SBATCH --wait-all-nodes=1\necho --wait");
  EXPECT_EQ(script_for("pbs", "#PBS -W block=true -q x\n").header, "#PBS -q x\n");
}

TEST(BatchScript, HasItsOutputWhereItsSchedulerWritesIt) {
  struct Row {
    const char* scheduler;
    const char* text;
    const char* output;
    const char* errors;
  };
  const std::vector<Row> rows = {
      {"slurm", "#SBATCH -N1", "/w%%/slurm-%j.out", ""},
      {"slurm", "#SBATCH -a 1-2 --chdir /d", "/d/slurm-%A_%a.out", ""},
      {"slurm", "#SBATCH -oa --out=b -e /c\n#SBATCH hetjob\n#SBATCH -o d", "/w%%/b", "/c"},
      {"slurm", "#SBATCH -o a\n#PBS -o b", "/w%%/b", ""},
      {"pbs", "#PBS -J 1-2", "/w%%/%x.o%i.%a", "/w%%/%x.e%i.%a"},
      {"pbs", "#PBS -j oe -o login:/d/a^array_index^", "/d/a%a", ""},
      {"pbs", "#PBS -k o -o a -e d/", "/home/%x.o%i", "/w%%/d/%i.%*.ER"},
      {"lsf", "#BSUB -oo a.%J -e d/", "/w%%/a.%A", "/w%%/d/%A.err"},
      {"lsf", "#BSUB -n 1", "", ""},
      {"flux", "# flux: --error={{name}}.{{id.dec}}", "/w%%/flux-%*%i.out", "/w%%/%x.%*"},
  };
  for (const Row& row : rows) {
    const ScriptText script = script_for(row.scheduler, row.text);
    const ScriptPlan plan = scheduler_named(row.scheduler)
                                .batch_scripts()
                                ->plan({.typed = "job.sh",
                                        .path = "/w%/job.sh",
                                        .directives = script.directives,
                                        .borrowed = script.borrowed,
                                        .environment = {{"HOME", "/home"}},
                                        .working_directory = "/w%"});
    EXPECT_EQ(plan.logs.output, row.output) << row.text;
    EXPECT_EQ(plan.logs.errors, row.errors) << row.text;
  }
}

Outcome script_by_sacct(const char* rows) {
  const auto reports = scheduler_named("slurm").accounting()->parse_history({.output = rows}).value();
  return judge_script({.report = reports.at(0)}, ScriptWitness::scheduler);
}

TEST(BatchScript, IsJudgedByItsOwnStatusUnlessSomethingElseEndedIt) {
  struct Row {
    const char* sacct;
    int status;
    const char* detail;
  };
  const std::vector<Row> rows = {
      {"7|COMPLETED|0:0|1|||sbatch a\n7.batch|COMPLETED|0:0|1|||\n7.extern|CANCELLED|0:9|1|||\n", 0, ""},
      {"7|FAILED|3:0|1|||sbatch a\n7.batch|FAILED|3:0|1|||\n", 3, "the script exited with status 3"},
      {"7|COMPLETED|0:0|1|||sbatch a\n7.0|COMPLETED|0:0|1|||srun a\n7.1|FAILED|4:0|1|||srun b\n", 0,
       "step 1, 'srun b', exited with status 4, and the script went on"},
      {"7|COMPLETED|0:0|1|||sbatch a\n7.0|FAILED|1:0|1|||srun -J launch-shell false\n", 0, ""},
      {"7+0|COMPLETED|0:0|1|||sbatch a\n7+1|COMPLETED|0:0|1|||\n7+1.0|NODE_FAIL|0:0|1|||\n", 125, "step 0 lost a node"},
      {"7|COMPLETED|0:0|1|||sbatch a\n7.0|OUT_OF_MEMORY|0:125|1|||\n", status_for(State::out_of_memory),
       "step 0 ran out of memory; ask for more with --mem"},
      {"7+0|COMPLETED|0:0|1|||sbatch a\n7+1|TIMEOUT|0:0|1|||\n", 124,
       "that happened to a later part of this heterogeneous job"},
      {"7|TIMEOUT|0:0|1|||sbatch a\n", 124, "ask for more with --time"},
      {"7|CANCELLED by 0|0:0|1|||sbatch a\n", 143, ""},
      {"7|FAILED|0:0|1|||sbatch a\n", 125, "the scheduler reports FAILED"},
  };
  for (const Row& row : rows) {
    const Outcome outcome = script_by_sacct(row.sacct);
    EXPECT_EQ(outcome.status, row.status) << row.sacct;
    EXPECT_EQ(outcome.detail, row.detail) << row.sacct;
  }
}

TEST(BatchScript, LacksMemoryByTheQueueAlone) {
  const auto state_of = [](const char* codes) {
    const Reply reply{.output = fmt::format("7|N/A|COMPLETED|{}|None|N/A|/a\n", codes)};
    return judge_script({.report = scheduler_named("slurm").parse_query(reply).value().at(0)}, ScriptWitness::scheduler)
        .state;
  };
  EXPECT_EQ(state_of("0/253/0:01"), State::out_of_memory);
  EXPECT_EQ(state_of("0:0/0:125/0:01"), State::out_of_memory);
  EXPECT_EQ(state_of("0:0/253:0/0:01"), State::succeeded);
}

TEST(BatchScript, IsNoSuccessWithoutItsWrappersProof) {
  struct Row {
    ScriptWitness witness;
    const char* events;
    std::optional<State> reported;
    int status;
  };
  using enum ScriptWitness;
  const std::vector<Row> rows = {
      {scheduler, "", std::nullopt, 125},
      {wrapper, "start 100 h 7\n", std::nullopt, 125},
      {wrapper, "start 100 h 7\nend 0 110 0\n", std::nullopt, 0},
      {wrapper, "start 100 h 7\nstopped\nend 0 110 0\n", State::succeeded, 143},
      {wrapper, "start 100 h 7\noutcome time-limit 124\nstopped\nend 0 400 0\n", std::nullopt, 124},
      {wrapper, "start 100 h 7\nend 0 110 0\n", State::node_lost, 125},
      {wrapper, "", State::succeeded, 125},
      {tasks_wrapper, "start 100 h 7\nend 3 110 0\n", State::succeeded, 3},
      {tasks_wrapper, "start 100 h 7\nend 0 110 0\n", State::failed, 0},
      {tasks_wrapper, "start 100 h 7\nend 0 110 0\n", State::cancelled, 0},
      {tasks_wrapper, "", State::succeeded, 125},
      {tasks_wrapper, "", State::cancelled, 143},
  };
  for (const Row& row : rows) {
    JobFacts facts{.account = parse_status_file(row.events)};
    if (row.reported) facts.report = JobReport{.state = *row.reported};
    EXPECT_EQ(judge_script(facts, row.witness).status, row.status) << row.events << (&row - rows.data());
  }
}

}  // namespace
}  // namespace launch
