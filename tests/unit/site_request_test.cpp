#include <gtest/gtest.h>

#include "adapters/scheduler/concessions.hpp"
#include "adapters/scheduler/slurm_cluster.hpp"
#include "sites.hpp"
#include "support.hpp"

namespace launch {
namespace {

Extras extras_in(unsigned bits) {
  Extras extras;
  for (const Extra extra : {Extra::memory, Extra::exclusive, Extra::cpus, Extra::time}) {
    if ((bits >> static_cast<unsigned>(extra) & 1U) != 0) extras.insert(extra);
  }
  return extras;
}

TEST(GivingWay, FindsAnAcceptedRequestInFourTrialsWhateverTheSiteRefuses) {
  for (unsigned bits = 1; bits < 16; ++bits) {
    const Extras refused = extras_in(bits);
    int trials = 0;
    const auto found = find_concessions(extras_in(15), false, {}, [&](const Concessions& tried) {
      ++trials;
      return std::includes(tried.left_out.begin(), tried.left_out.end(), refused.begin(), refused.end())
                 ? Acceptance::accepted
                 : Acceptance::refused;
    });
    const Extras left_out = found.value_or(Concessions{}).left_out;
    EXPECT_LE(trials, most_trials);
    EXPECT_TRUE(std::includes(left_out.begin(), left_out.end(), refused.begin(), refused.end())) << bits;
    EXPECT_TRUE(left_out == refused || (refused.contains(Extra::time) && refused.size() > 1)) << bits;
  }
}

TEST(GivingWay, StopsAtAnOutageAndWhereTrialsTellNothing) {
  int trials = 0;
  EXPECT_FALSE(
      find_concessions(extras_in(15), false, {}, [&](const Concessions&) { return ++trials, Acceptance::unanswered; }));
  EXPECT_EQ(trials, 1);
  EXPECT_FALSE(find_concessions(extras_in(15), false, {}, [](const Concessions&) { return Acceptance::accepted; }));
}

TEST(GivingWay, KeepsWhatTheSiteInsistsOn) {
  const auto found = find_concessions(extras_in(15), false, {}, [](const Concessions& tried) {
    return tried.left_out.contains(Extra::exclusive) && !tried.left_out.contains(Extra::memory) ? Acceptance::accepted
                                                                                                : Acceptance::refused;
  });
  EXPECT_EQ(found.value_or(Concessions{}).left_out, Extras{Extra::exclusive});
}

Cluster cluster_of_unlike_nodes() {
  return parse_slurm_cluster("main*|up|1-00:00:00|1-1K|2000|2|16|64|256000|gpu:a100:2,gpu:t4:2|(null)|UNLIMITED\n",
                             "SelectType = select/cons_tres\nSelectTypeParameters = CR_CORE_MEMORY\n");
}

TEST(SlurmRequests, GiveWayToTheUsersOwn) {
  struct Case {
    Words arguments;
    Environment variables;
    const char* has;
    const char* lacks;
  };
  const std::vector<Case> cases = {
      {{}, {}, "-p main -t 60 -N 1024 --ntasks-per-node 2 -c 32 --gpus-per-node 4 --mem 0 --exclusive", "--gres"},
      {{"--mem-per-gpu", "8G"}, {}, "--exclusive", "--mem 0"},
      {{"--exclusive=user"}, {}, "--mem 0", "--exclusive --no"},
      {{"-c8"}, {}, "--exclusive", "-c 32"},
      {{"--hint", "nomultithread"}, {}, "-c 16", "-c 32"},
      {{"--gres=tmp:10G"}, {}, "--gres=tmp:10G --gres tmp:10G,gpu:4", "--gpus-per-node"},
      {{}, {{"SBATCH_GRES", "gpu:2"}}, "--exclusive", "--gpus-per-node"},
      {{}, {{"SBATCH_TIMELIMIT", "0-2"}}, "-t 120", "-t 60"},
      {{}, {{"SBATCH_TIMELIMIT", "UNLIMITED"}}, "-N", "-t "},
      {{}, {{"SALLOC_MEM_PER_CPU", "1G"}}, "--mem 0", "--mem-per"},
      {{"-M", "east"}, {{"SBATCH_CLUSTERS", "west"}}, "--clusters east", "west"}};
  for (const Case& c : cases) {
    const std::string text = submit_text(composed("slurm", "1024:2", [&](JobRequest& request, Site& site) {
      request.asks.scheduler_args = c.arguments;
      site.environment = c.variables;
      site.cluster = cluster_of_unlike_nodes();
    }));
    EXPECT_TRUE(contains(text, c.has) && !contains(text, c.lacks)) << c.has << " in " << text;
  }
}

TEST(SlurmRequests, FollowAProfileBeforeTheCluster) {
  const std::string text = submit_text(composed("slurm", "1", [](JobRequest&, Site& site) {
    site.machine.rules.schedules_memory = false;
    site.machine.rules.gres_only = true;
    site.cluster = cluster_of_unlike_nodes();
  }));
  EXPECT_TRUE(contains(text, "--gres gpu:4 --exclusive")) << text;
}

TEST(Shares, AreReckonedAgainstAllOfANodesGpus) {
  const Change a100 = [](JobRequest& request, Site& site) {
    request.asks.gpu_type = "a100";
    site.cluster = cluster_of_unlike_nodes();
  };
  EXPECT_TRUE(contains(submit_text(composed("slurm", "1/2", a100)), "-c 32 --gpus-per-node a100:2"));
  const Composition one = composed("slurm", "1", [&](JobRequest& request, Site& site) {
    a100(request, site);
    request.shape.gpus_per_rank = 1;
    request.origins["gpus-per-rank"] = {};
  });
  EXPECT_TRUE(contains(submit_text(one), "-c 16 --gpus-per-node a100:1")) << submit_text(one);
  EXPECT_TRUE(contains(join(composed("frontier", "1/8").notes, "\n"), "7 of 8 GPUs are idle"));
}

TEST(NewOptions, ReachEachSchedulerOrAreRefusedByName) {
  const Change all = [](JobRequest& request, Site&) {
    request.asks.reservation = "R7.head";
    request.asks.mail = "me@example.org";
    request.asks.memory_per_cpu_mib = 100;
    request.shape.cores_per_rank = 4;
  };
  const std::string lsf = submit_text(composed("lsf", "1:2", all));
  EXPECT_TRUE(contains(lsf, "-U R7.head -u me@example.org -N") && contains(lsf, "mem=800MB")) << lsf;
  const std::string pbs = submit_text(composed("pbs", "1:2", all));
  EXPECT_TRUE(contains(pbs, "-q R7 -M me@example.org -m ae") && contains(pbs, "mem=800mb")) << pbs;
  EXPECT_TRUE(contains(refusal([&] { composed("flux", "1:2", all); }), "--reservation"));
}

TEST(UsersSettings, AreNotTakenForAJobsVariables) {
  for (const auto& [platform, name] : {std::pair{"lsf", "LSB_JOB_REPORT_MAIL"}, std::pair{"pbs", "PALS_PMI"},
                                       std::pair{"pbs", "PALS_RPC_TIMEOUT"}, std::pair{"slurm", "SLURM_NETWORK"}})
    EXPECT_FALSE(scheduler_named(platform).describes_job(name, true)) << name;
}

}  // namespace
}  // namespace launch
