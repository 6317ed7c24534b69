#include <fmt/core.h>
#include <gtest/gtest.h>

#include "adapters/scheduler/slurm_cluster.hpp"
#include "profile/profile.hpp"
#include "record/judge.hpp"
#include "runs/run.hpp"
#include "support.hpp"
#include "work/probe/check.hpp"

namespace launch {
namespace {

TEST(JobIds, AreNotTakenFromABanner) {
  const auto id = [](const Scheduler& scheduler, const char* text) {
    const auto job = scheduler.parse_submitted(text);
    return job ? job->id + ";" + job->cluster : "none";
  };
  EXPECT_EQ(id(slurm_scheduler(), "Welcome to Stampede3\n519605;clusterb\n"), "519605;clusterb");
  EXPECT_EQ(id(slurm_scheduler(), "3\nSubmitted batch job 42 on cluster slaking\n"), "42;slaking");
  EXPECT_EQ(id(slurm_scheduler(), "Welcome to Stampede3\n"), "none");
  EXPECT_EQ(id(lsf_scheduler(), "<3> notices\nJob <123> is submitted to default queue <batch>.\n"), "123;");
  EXPECT_EQ(id(pbs_scheduler(), "2 notices\n308834[].polaris-pbs-01.hsn\n"), "308834[].polaris-pbs-01.hsn;");
  EXPECT_EQ(id(flux_scheduler(), "free nodes: 3\n\xC6\x92M7Zq9AKHno\n"), "fM7Zq9AKHno;");
}

TEST(Outcomes, NeedBothTheJobsAccountAndTheSchedulers) {
  const char* success = "start 1 n1 7\nstep 0 0 1 2\nend 0 2 0\n";
  const char* failure = "start 1,5 n1 7\nfailed 0 3 2 n2 -\nstep 0 3 1 2\nend 3 2 0\n";
  const char* started = "start 1 n1 7\nend 0";
  const auto status = [](const char* file, std::optional<State> state) {
    return judge(parse_status_file(file), state ? std::optional(JobReport{.state = *state, .status = 0}) : std::nullopt)
        .status;
  };
  EXPECT_EQ(status(success, State::succeeded), 0);
  EXPECT_EQ(status(success, std::nullopt), 0);
  EXPECT_EQ(status(failure, State::succeeded), 3);
  EXPECT_EQ(status(failure, State::failed), 3);
  EXPECT_EQ(status(success, State::failed), 125);
  EXPECT_EQ(status(success, State::out_of_memory), 137);
  EXPECT_EQ(status(failure, State::time_limit), 124);
  for (const char* file : {"", started}) {
    EXPECT_EQ(status(file, State::cancelled), 143);
    EXPECT_EQ(status(file, State::node_lost), 125);
    EXPECT_EQ(status(file, State::succeeded), 125);
    EXPECT_EQ(status(file, std::nullopt), 125);
  }
}

TEST(Outcomes, OnlyTheLastAttemptCounts) {
  const StatusFile file = parse_status_file("start 1 a\nstep 0 0 1 2\nend 0 2\nstart 3 b\n");
  EXPECT_EQ(file.attempts, 2);
  EXPECT_FALSE(judge(file, std::nullopt).is_known());
}

TEST(Outcomes, RequeuedOrSuspendedIsNotFinished) {
  for (const char* state : {"REQUEUED", "SUSPENDED", "COMPLETING", "REQUEUE_HOLD", "SOMETHING_NEW"}) {
    EXPECT_FALSE(is_final(
        slurm_scheduler().parse_query({0, fmt::format("7|N/A|{}|0|None|N/A|/a|b\nc/job.sh\n", state)})->at(0).state))
        << state;
  }
  EXPECT_FALSE(slurm_scheduler().parse_query({1, "", "slurm_load_jobs error: Socket timed out"}));
}

TEST(Submissions, ARefusalIsToldFromALostReply) {
  EXPECT_FALSE(slurm_scheduler().is_outage({188, "", "qsub: Job violates queue and/or server resource limits"}));
  EXPECT_TRUE(slurm_scheduler().is_outage({1, "", "sbatch: error: Socket timed out on send/recv operation"}));
  EXPECT_TRUE(slurm_scheduler().is_outage({130}));
}

TEST(Polling, BacksOffAndHeedsTheSitesMinimum) {
  const auto questions_in_ten_minutes = [](int min_seconds) {
    PollSchedule polls(min_seconds);
    std::vector<int> times;
    for (int now = 0; now < 600; ++now) {
      if (!polls.is_due(now)) continue;
      polls.asked(now);
      times.push_back(now);
    }
    return times;
  };
  const auto usual = questions_in_ten_minutes(0);
  EXPECT_LE(usual.size(), 20U);
  EXPECT_EQ(usual.back() - usual.end()[-2], 60);
  EXPECT_EQ(questions_in_ten_minutes(120), (std::vector{0, 120, 240, 360, 480}));
}

Cluster mixed_cluster() {
  return parse_slurm_cluster(
      "work*|up|1-00:00:00|1-64|40|2|16|32|190000|(null)|intel\n"
      "work*|up|1-00:00:00|1-64|8|2|24|96|500000|gpu:a100:4(S:0,1),shard:8|amd,big\n"
      "work*|up|1-00:00:00|1-64|2|2|24|96|500000|gpu:V100:2|amd\n"
      "huge|up|infinite|1-infinite|2|4|32|128|2000000|(null)|(null)\n"
      "old|down|30:00|1|9|1|4|4|1000|(null)|(null)\n",
      "MaxArraySize = 1001\nSelectType = select/cons_tres\nSelectTypeParameters = CR_CORE_MEMORY\n");
}

TEST(SlurmSites, AskForWhatEverySuitableNodeHas) {
  const auto chosen = [](const JobRequest& request) {
    const NodeType type = choose_nodes(mixed_cluster(), "work", request);
    return fmt::format("{}x{} {}:{}", type.node.cores.size(), type.threads_per_core, type.gpu_type,
                       type.node.gpus.size());
  };
  EXPECT_EQ(chosen({}), "32x1 :0");
  EXPECT_EQ(chosen({.spec = parse_spec("2:gpu")}), "48x2 :2");
  EXPECT_EQ(chosen({.spec = parse_spec("2:40")}), "48x2 :2");
  EXPECT_EQ(chosen({.asks = {.constraint = "amd&(big|small)"}}), "48x2 :4");
  EXPECT_EQ(chosen({.asks = {.gpu_type = "v100"}}), "48x2 V100:2");
  EXPECT_TRUE(contains(refusal([&] { chosen({.spec = parse_spec("1:100")}); }), "--queue huge"));
  EXPECT_TRUE(
      contains(refusal([&] { chosen({.spec = parse_spec("3"), .asks = {.gpu_type = "v100"}}); }), "2 V100 GPUs"));
}

TEST(SlurmSites, LimitsAreRead) {
  const Cluster cluster = mixed_cluster();
  ASSERT_EQ(cluster.partitions.size(), 3U);
  EXPECT_EQ(cluster.down_partitions.size(), 1U);
  EXPECT_EQ(cluster.default_partition, "work");
  EXPECT_EQ(std::pair(cluster.partitions[0].max_minutes, cluster.partitions[0].max_nodes), std::pair(1440, 64));
  EXPECT_EQ(std::pair(cluster.partitions[1].max_minutes, cluster.partitions[1].max_nodes), std::pair(0, 0));
  EXPECT_TRUE(cluster.rules.schedules_memory);
}

TEST(Detection, FilesTellLookAlikeSitesApart) {
  const auto detected = [](const std::string& path, const std::string& line) {
    const Environment none;
    const HostFacts here{"login01", "", none,
                         [&](const std::string& asked) { return asked == path ? std::optional(line) : std::nullopt; }};
    Words names;
    for (const auto& [name, text] : built_in_profiles()) {
      for (const auto& rule : parse_profile(text, std::string(name), "built in").detection) {
        if (matches(rule, here)) names.emplace_back(name);
      }
    }
    return join(names, " ");
  };
  EXPECT_EQ(detected("/appl/lumi", ""), "lumi");
  EXPECT_EQ(detected("/etc/FZJ/systemname", "jupiter"), "jupiter");
  EXPECT_EQ(detected("/etc/FZJ/systemname", "juwelsbooster"), "juwels-booster");
  EXPECT_EQ(detected("/etc/FZJ/systemname", "jureca"), "");
}

std::string report(int rank, const char* found_cpus = nullptr, const char* gpu = nullptr) {
  const std::string cpus = std::to_string(rank % 2);
  const std::string gpus = "G=" + (gpu != nullptr ? gpu : cpus);
  return fmt::format("7: launch-report-1 {0} {1} n{2} {1} prefer:0 {3} - {4} prefer:0 {3} - .\n", rank, cpus, rank / 2,
                     gpus, found_cpus != nullptr ? found_cpus : cpus);
}

TEST(CheckReports, FoldAlikeNodesHoweverTheBytesArrive) {
  ReportFolder folder({.ranks = 8, .ranks_per_node = 2});
  std::string other;
  for (const char c :
       report(7) + report(0) + "a warning\n" + report(2) + report(1) + report(3) + report(4) + report(5) + report(6))
    other += folder.add({&c, 1});
  const CheckResult result = folder.finish();
  EXPECT_EQ(other, "a warning\n");
  EXPECT_EQ(result.problems, Words{});
  ASSERT_EQ(result.groups.size(), 1U);
  EXPECT_EQ(result.groups[0].hosts.size(), 4U);
}

TEST(CheckReports, NameEachKindOfProblem) {
  ReportFolder folder({.ranks = 8, .ranks_per_node = 2});
  folder.add(report(0) + report(1, "0") + report(2) + report(3, nullptr, "0") + report(4) + report(4) +
             report(5).substr(0, 40) + "\n");
  EXPECT_EQ(
      folder.finish().problems,
      (Words{"missing: no report from ranks 5-7", "unplanned: an extra report from rank 4",
             "n0: mismatch: local rank 1 has CPUs 0, not the planned 1",
             "n0: overlap: local ranks 0 and 1 both have CPU 0", "n1: overlap: local ranks 0 and 1 both have GPU 0"}));
}

}  // namespace
}  // namespace launch
