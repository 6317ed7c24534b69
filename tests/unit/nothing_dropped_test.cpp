// What a user gave takes effect, or the request is refused.

#include <gtest/gtest.h>

#include "adapters/scheduler/slurm_cluster.hpp"
#include "sites.hpp"
#include "support.hpp"

namespace launch {
namespace {

std::string refusal_of(const std::string& platform, const std::string& spec, const Change& change) {
  return refusal([&] { composed(platform, spec, change); });
}

std::string refusal_of_script(const std::string& text, const std::string& runtime = "") {
  return refusal_of("perlmutter", "1:2", [&](JobRequest& request, Site& site) {
    site.program.text = text;
    request.around.runtime = runtime;
  });
}

TEST(Directives, AreRefusedInEveryFormAndUnderAnyRuntime) {
  for (const char* text :
       {"#!/bin/sh\n#SBATCH -N 2\n", "\xEF\xBB\xBF#SBATCH\t--array=1-3\r\n", "set -e\n  #SBATCH -N 2", "#PBS -l x",
        "#BSUB -n 2", "# flux: -N2", "#FLUX: -N2", "#$ -t 1-3"}) {
    EXPECT_TRUE(contains(refusal_of_script(text), "no scheduler would read")) << text;
    EXPECT_TRUE(contains(refusal_of_script(text, "none"), "no scheduler would read")) << text;
  }
}

TEST(Directives, AreNotCommentsOrScriptsThatAScriptWrites) {
  for (const char* text : {"##SBATCH -N 2", "# SBATCH -N 2", "#SBATCH lines follow",
                           "cat >job <<END\n#SBATCH -N 2\nEND", "text = \"\"\"\n#SBATCH -N 2"})
    EXPECT_EQ(refusal_of_script(text), "") << text;
}

TEST(Directives, AreRefusedInTheSetup) {
  const auto in_setup = [](JobRequest& request, Site&) { request.around.setup = {"#SBATCH -t 5\nmodule load x"}; };
  EXPECT_TRUE(contains(refusal_of("local", "1", in_setup), "line 1"));
}

std::string refusal_of_program(const std::string& spec, const Words& program) {
  return refusal_of("perlmutter", spec, [&](JobRequest& request, Site&) { request.program = program; });
}

TEST(StarterAsProgram, IsRefused) {
  for (const Words& program : std::vector<Words>{{"mpirun", "-n", "2", "./app"},
                                                 {"/opt/bin/mpiexec.hydra", "./app"},
                                                 {"env", "A=1", "time", "srun", "./app"},
                                                 {"env", "-u", "A", "taskset", "-c", "0", "mpirun", "./app"},
                                                 {"conda", "run", "-n", "x", "mpirun", "./app"},
                                                 {"python3", "-u", "-m", "torch.distributed.run", "train.py"},
                                                 {"sh", "-c", "N_RANKS=2; ${MPIRUN} -n $N_RANKS ./app"},
                                                 {"sh", "-c", "main() { mpirun ./app; }; main"},
                                                 {"flux", "run", "./app"},
                                                 {"sbatch", "job.sh"},
                                                 {"torchrun", "train.py"},
                                                 {"python3", "-m", "torch.distributed.run", "train.py"},
                                                 {"sh", "-c", "cd x && srun ./app | tee log"}})
    EXPECT_TRUE(contains(refusal_of_program("2:2", program), "starts processes itself")) << join(program, " ");
  EXPECT_TRUE(contains(refusal_of_script("#!/bin/bash\nmodule load x\nsrun ./app\n"), "--runtime none"));
}

TEST(StarterAsProgram, IsTakenWhereItRunsOnceOrIsOnlyNamed) {
  EXPECT_EQ(refusal_of_program("2:1", {"torchrun", "train.py"}), "");
  EXPECT_EQ(refusal_of_program("2:2", {"echo", "mpirun"}), "");
  EXPECT_EQ(refusal_of_program("2:2", {"time", "./app", "--with", "srun"}), "");
  EXPECT_EQ(refusal_of_script("#!/bin/sh\nsrun ./app\n", "none"), "");
  EXPECT_EQ(refusal_of_script("#!/bin/sh\nmpiexec -version\n[ -e more ] && sbatch next.sh\n"), "");
  EXPECT_EQ(refusal_of_script("#!/bin/sh\nmpirun --version\ncommand -v srun\nif false; then srun x; fi\n"), "");
  EXPECT_EQ(refusal_of_script("#!/bin/sh\n[ $LAUNCH_RANK = 0 ] && srun ./app\n"), "");
}

std::string refusal_of_setup(const std::string& spec, const std::string& setup) {
  return refusal_of("perlmutter", spec, [&](JobRequest& request, Site& site) {
    request.around.setup = {setup};
    site.working_directory = "/tmp/shared";
  });
}

TEST(SetupOfOneNode, IsRefusedForAJobOfSeveral) {
  for (const char* setup :
       {"cp data /tmp/", "tar -xf a.tar -C \"${TMPDIR}\"", "d=/dev/shm/x; mkdir -p $d", "echo 1 >/tmp/flag",
        "export D=$(mktemp -d)", "cd /tmp && make", "./helper &", "cp v ${TMPDIR:-/tmp}/", "cp v ${FAST:-/dev/shm}",
        "cp -t /tmp v", "rsync -a v /tmp/ --delete", "python3 -m venv /tmp/v", "setsid -f ./helper"}) {
    EXPECT_TRUE(contains(refusal_of_setup("2:1", setup), "one of the 2 nodes")) << setup;
    EXPECT_EQ(refusal_of_setup("1:2", setup), "") << setup;
  }
}

TEST(SetupOfOneNode, IsTakenWhereTheOtherNodesLackNothing) {
  for (const char* setup :
       {"module load x", "cp /tmp/data .", "mkdir /tmp/shared/out", "export TMPDIR=/scratch/me; mkdir -p $TMPDIR",
        "launch 2 cp data /tmp", "make a & make b & wait", "export CACHE=/tmp/cache", "make &>log",
        "tar xf /tmp/a.tar -C .", "mktemp -d w.XXXX", "x=$(mktemp); rm $x", "module list 2>/tmp/mods.log"})
    EXPECT_EQ(refusal_of_setup("2:1", setup), "") << setup;
}

std::string refusal_of_flags(const std::string& platform, const Words& words, const std::string& runtime = "") {
  return refusal_of(platform, "1", [&](JobRequest& request, Site&) {
    request.asks.scheduler_args = words;
    request.origins["scheduler-arg"] = {Source::flag, "--scheduler-arg"};
    request.around.runtime = runtime;
  });
}

TEST(SchedulerFlags, ThatWouldBeIgnoredAreRefusedWithOurOwnWay) {
  const std::vector<std::tuple<const char*, Words, const char*>> cases = {
      {"perlmutter", {"--chdir=/there"}, "cd DIR"},
      {"perlmutter", {"-D", "/there"}, "cd DIR"},
      {"perlmutter", {"--chd", "/there"}, "cd DIR"},
      {"perlmutter", {"--input=deck"}, "--input"},
      {"perlmutter", {"-N4"}, "SPEC"},
      {"perlmutter", {"--ntasks=4"}, "SPEC"},
      {"perlmutter", {"--ntasks-per-node", "4"}, "SPEC"},
      {"perlmutter", {"--signal=B:USR1@60"}, "use --signal"},
      {"perlmutter", {"--signal", "B:USR1@60"}, "use --signal"},
      {"perlmutter", {"--distribution=cyclic"}, "use --distribution"},
      {"perlmutter", {"--gpu-bind=closest"}, "places the ranks"},
      {"perlmutter", {"--mem=1G", "./script"}, "only options"},
      {"summit", {"-W2:00"}, "use --time"},
      {"summit", {"-W 2:00"}, "use --time"},
      {"summit", {"-cwd", "/there"}, "cd DIR"},
      {"summit", {"-i", "deck"}, "--input"},
      {"tuolumne", {"--cwd=/there"}, "cd DIR"},
      {"local", {"--chdir=/there"}, "nothing is submitted"},
      {"local", {"--array=1-3"}, "use --array"}};
  for (const auto& [platform, words, way] : cases)
    EXPECT_TRUE(contains(refusal_of_flags(platform, words), way)) << words[0];
}

TEST(SchedulerFlags, AreRefusedAsAVariableThatAsksForAnArray) {
  const auto refusal_with = [](const Environment& variables, const char* array) {
    return refusal_of("perlmutter", "1", [&](JobRequest& request, Site& site) {
      site.environment.insert(variables.begin(), variables.end());
      if (array != nullptr) request.asks.array = TaskArray::parse(array);
    });
  };
  EXPECT_TRUE(contains(refusal_with({{"SBATCH_ARRAY_INX", "1-9"}}, nullptr), "use --array"));
  EXPECT_EQ(refusal_with({{"SBATCH_ARRAY_INX", "1-9"}}, "1-3"), "");
  EXPECT_EQ(refusal_with({{"SBATCH_ARRAY_INX", "1-9"}, {"SLURM_JOB_ID", "7"}}, nullptr), "");
}

TEST(SchedulerFlags, ThatTakeEffectArePassedOn) {
  for (const char* word :
       {"--licenses=matlab", "--nodelist=a", "--signal=USR1@60", "--nice", "--mem=1G", "--comment=x", "--no-requeue"})
    EXPECT_EQ(refusal_of_flags("perlmutter", {word}), "") << word;
  EXPECT_EQ(refusal_of_flags("perlmutter", {"--ntasks-per-node=4"}, "none"), "");
}

TEST(SchedulerFlags, GiveTheirTimeLimitToTheDriver) {
  const std::vector<std::tuple<const char*, Words, const char*>> cases = {
      {"summit", {"-W", "1:30"}, "-W 90"},
      {"summit", {"-W", "90/hostA"}, "-W 90"},
      {"polaris", {"-l", "walltime=0:55:00"}, "walltime=00:"},
      {"polaris", {"-lwalltime=55:00,a=b"}, "walltime=00:"},
      {"tuolumne", {"--time-limit=90m"}, "-t 90m"}};
  for (const auto& c : cases) {
    const Composition made = composed(
        std::get<0>(c), "1", [&](JobRequest& request, Site&) { request.asks.scheduler_args = std::get<1>(c); });
    EXPECT_EQ(made.job.seconds, std::get<0>(c) == std::string("polaris") ? 55 * 60 : 90 * 60) << std::get<1>(c)[0];
    EXPECT_FALSE(contains(submit_text(made) + " ", std::string(std::get<2>(c)) + " ")) << submit_text(made);
  }
}

TEST(SchedulerFlags, LetAnLsfJobRequeueItselfInTime) {
  const Composition made = composed("summit", "1", [](JobRequest& request, Site&) {
    request.asks.scheduler_args = {"-W", "1:30"};
    request.retry = {.attempts = 5, .until = "done"};
  });
  EXPECT_EQ(made.job.retry.checkpoint.lead_seconds, 60);
}

TEST(Outage, IsNotARefusalWhoseWordsOnlyContainOurs) {
  const auto is_outage = [](const char* said) { return slurm_scheduler().is_outage({.status = 1, .errors = said}); };
  EXPECT_FALSE(is_outage("error: no node has that interconnect"));
  EXPECT_FALSE(is_outage("error: invalid partition specified: connect"));
  EXPECT_FALSE(is_outage("unrecognized option '--timeout'"));
  EXPECT_TRUE(is_outage("Unable to contact slurm controller (connect failure)"));
  EXPECT_TRUE(is_outage("qsub: cannot connect to server head (errno=15010)"));
  EXPECT_TRUE(is_outage("Connection refused"));
}

/// A Slurm site without a profile, whose nodes have 2 sockets, 32 cores and so many GPUs.
Composition on_plain_slurm(const std::string& spec, int gpus, const Change& change = {}) {
  return composed("slurm", spec, [&](JobRequest& request, Site& site) {
    site.cluster =
        parse_slurm_cluster("all*|up|infinite|1-infinite|20|2|16|32|64000|gpu:" + std::to_string(gpus) + "|(null)",
                            "SelectType = select/cons_tres\nMaxArraySize = 100");
    if (change) change(request, site);
  });
}

void as_array(JobRequest& request, Site& /*site*/) { request.asks.array = TaskArray::parse("1-15"); }

TEST(ArrayOfSingleRanks, AsksForOneGpuAndItsCores) {
  const std::string submit = submit_text(on_plain_slurm("1", 4, as_array));
  EXPECT_TRUE(contains(submit, "-c 8 --gpus-per-node 1")) << submit;
  EXPECT_FALSE(contains(submit, "--exclusive")) << submit;
}

TEST(ArrayOfSingleRanks, AsksForOneCoreWhereThereAreNoGpus) {
  const std::string submit = submit_text(on_plain_slurm("1", 0, as_array));
  EXPECT_TRUE(contains(submit, "-c 1 ")) << submit;
  EXPECT_FALSE(contains(submit, "--exclusive")) << submit;
}

TEST(ArrayOfSingleRanks, TakesWholeNodesIfToldTo) {
  EXPECT_TRUE(contains(submit_text(on_plain_slurm("1/1", 4, as_array)), "--gpus-per-node 4 --exclusive"));
}

TEST(ArrayOfSingleRanks, UsesAllOfANodeThatItIsChargedFor) {
  const Composition made = composed("frontier", "1", as_array);
  EXPECT_EQ(made.cores, composed("frontier", "1").cores);
  EXPECT_TRUE(contains(join(made.notes, "\n"), "--grid packs"));
}

TEST(RanksPerNuma, HasAJobFileForEachCountThatANodeMayHave) {
  const Composition made = on_plain_slurm("2:numa", 0);
  EXPECT_TRUE(contains(made.files.at("steps.numa-8"), "-N 2 -n 16 --ntasks-per-node 8 -c 4"));
  EXPECT_TRUE(contains(made.files.at("steps.numa-1"), "-N 2 -n 2 --ntasks-per-node 1 -c 32"));
}

TEST(RanksPerNuma, IsRefusedWhereTheCountIsNeededAtSubmission) {
  const auto said = [](const char* spec, const Change& change) {
    return refusal([&] { on_plain_slurm(spec, 0, change); });
  };
  EXPECT_TRUE(contains(said("1/2:numa", {}), "does not say how many NUMA domains"));
  EXPECT_TRUE(
      contains(said("1:numa", [](JobRequest& r, Site&) { r.where.interactive = true; }), "does not say how many"));
}

TEST(Warnings, ThatStoodForAWrongResultAreRefusals) {
  const std::vector<std::tuple<const char*, Change, const char*>> cases = {
      {"local",
       [](JobRequest& r, Site&) {
         r.program = {"./app", ":", "-n", "2", "./other"};
       },
       "launch together"},
      {"local", [](JobRequest&, Site& s) { s.machine.foreign_scheduler = "Torque"; }, "--platform local"},
      {"perlmutter", [](JobRequest& r, Site&) { r.around.setup = {"export CUDA_VISIBLE_DEVICES=0"}; },
       "would overwrite"},
      {"perlmutter", [](JobRequest&, Site& s) { s.machine.rules.read_only_paths = {"/out"}; }, "cannot write to /out"}};
  for (const auto& [platform, change, saying] : cases)
    EXPECT_TRUE(contains(refusal_of(platform, "1", change), saying)) << saying;
}

TEST(Dependencies, MayBuildTheProgramAndWriteTheInput) {
  const Composition made = composed("perlmutter", "1", [](JobRequest& request, Site& site) {
    request.asks.after = {"7"};
    request.around.input = "deck";
    site.program = {};
    site.input.stream = {InputStream::file, "/work/deck"};
  });
  EXPECT_FALSE(made.input_copy);
  EXPECT_TRUE(contains(step_text(made), "/work/deck"));
}

}  // namespace
}  // namespace launch
