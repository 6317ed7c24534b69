#include <gtest/gtest.h>

#include "bind/bind.hpp"
#include "machines.hpp"
#include "plan/gpu_mask.hpp"
#include "plan/settle.hpp"
#include "support.hpp"

namespace launch {
namespace {

Plan masked_plan(Node node, const Environment& inherited, int ranks) {
  node.gpus = visible_gpus(node.gpus, inherited);
  return make_plan(node, {.ranks = ranks});
}

EnvironmentChanges variables_of(const Plan& plan, int rank, const Environment& inherited) {
  const RankSetup setup{
      .table = table_of(plan), .size = size_of(plan.ranks), .gpu_vendor = plan.node.gpus.at(0).vendor};
  return binding_for(setup, {rank, rank}, rank, inherited).env;
}

Node eight_gpus() { return node_with_gpus("pack:2 numa:1 core:24 pu:1", &Core::package, {0, 0, 0, 0, 1, 1, 1, 1}); }

TEST(ThreadsPerCore, SetsTheCpusAndTheThreadsOfARank) {
  const auto shown = [](int threads_per_core, int reserved_cores) {
    const Placement placement{.ranks = 2, .threads_per_core = threads_per_core};
    const Plan plan = make_plan(load_synthetic_topology("pack:2 core:2 pu:4"), placement);
    const RankSetup setup{.table = table_of(plan),
                          .size = 2,
                          .placement = placement,
                          .threads = plan.threads,
                          .pin_threads = true,
                          .reserved_cores = reserved_cores};
    Environment set = binding_for(setup, {}, 0, {}).env.set;
    return cpus_text(plan) + " " + set["OMP_NUM_THREADS"] + " " + set["OMP_PLACES"];
  };
  EXPECT_EQ(shown(0, 0), "0-7/8-15 2 cores");
  EXPECT_EQ(shown(1, 0), "0,4/8,12 2 cores");
  EXPECT_EQ(shown(2, 0), "0-1,4-5/8-9,12-13 4 threads");
  EXPECT_EQ(shown(4, 1), "0-7/8-15 4 threads");
  EXPECT_EQ(shown(8, 0), "0-7/8-15 8 threads");
}

TEST(GpuMasks, LocalityFollowsTheDeviceAndNotItsIndex) {
  const Plan masked = masked_plan(eight_gpus(), {{"CUDA_VISIBLE_DEVICES", "4,6"}}, 2);
  EXPECT_EQ(gpus_text(masked) + " " + cpus_text(masked), "4/6 24-35/36-47");
  const Plan renumbered = masked_plan(node_with_gpus("pack:2 numa:1 core:24 pu:1", &Core::package, {1, 1}),
                                      {{"CUDA_VISIBLE_DEVICES", "0,1"}, {"SLURM_JOB_GPUS", "4,6"}}, 2);
  EXPECT_EQ(gpus_text(renumbered) + " " + cpus_text(renumbered), "0/1 24-35/36-47");
}

TEST(GpuMasks, IndicesAreWrittenInPciOrderUnlessTheUsersAreNot) {
  EXPECT_EQ(variables_of(make_plan(eight_gpus(), {.ranks = 2}), 0, {}).set["CUDA_DEVICE_ORDER"], "PCI_BUS_ID");
  const Environment own_order = {{"CUDA_DEVICE_ORDER", "FASTEST_FIRST"}, {"CUDA_VISIBLE_DEVICES", "7"}};
  const Plan plan = masked_plan(eight_gpus(), own_order, 2);
  EXPECT_FALSE(variables_of(plan, 0, own_order).set.contains("CUDA_DEVICE_ORDER"));
  EXPECT_EQ(cpus_text(plan), "0-23/24-47");
}

TEST(GpuMasks, NamesAreOpaqueAndNeverWidened) {
  Node node = eight_gpus();
  node.gpus[5].uuid = "GPU-8932f937-aaaa";
  const auto gpus = [&](const char* mask, int ranks) {
    return gpus_text(masked_plan(node, {{"CUDA_VISIBLE_DEVICES", mask}}, ranks));
  };
  EXPECT_EQ(gpus("MIG-aaaa,MIG-bbbb", 2), "MIG-aaaa/MIG-bbbb");
  EXPECT_EQ(gpus("MIG-aaaa,MIG-bbbb", 1), "MIG-aaaa");
  EXPECT_EQ(cpus_text(masked_plan(node, {{"CUDA_VISIBLE_DEVICES", "GPU-8932f937"}}, 2)), "24-35/36-47");
  EXPECT_EQ(gpus("GPU-8932f937", 1), "GPU-8932f937");
  EXPECT_EQ(gpus("0,2,-1,1", 1), "0,2");
  EXPECT_EQ(gpus("0,9,1", 1), "0");
  EXPECT_EQ(gpus("3, 3", 1), "3");
  for (const char* none : {"", "-1", "NoDevFiles", "none", "9,0"}) EXPECT_EQ(gpus(none, 2), "") << none;
}

TEST(GpuMasks, GrantedGpusThatCannotBeFoundAreDealtInOrder) {
  EXPECT_EQ(
      gpus_text(masked_plan(load_synthetic_topology("pack:2 core:2 pu:1"), {{"CUDA_VISIBLE_DEVICES", "3,1,2,0"}}, 2)),
      "3,1/2,0");
}

TEST(GpuMasks, AmdsVariablesStack) {
  const Environment stacked = {{"ROCR_VISIBLE_DEVICES", "0,3,4,7"}, {"HIP_VISIBLE_DEVICES", "1,2"}};
  const Plan plan = masked_plan(frontier_like(), stacked, 2);
  EXPECT_EQ(gpus_text(plan), "4/3");
  Environment result = stacked;
  result["CUDA_VISIBLE_DEVICES"] = "1,2";
  variables_of(plan, 1, stacked).apply_to(result);
  EXPECT_EQ(result["ROCR_VISIBLE_DEVICES"], "3");
  EXPECT_FALSE(result.contains("HIP_VISIBLE_DEVICES") || result.contains("CUDA_VISIBLE_DEVICES"));

  Environment doubled = {{"ROCR_VISIBLE_DEVICES", "3"}, {"CUDA_VISIBLE_DEVICES", "3"}};
  EXPECT_EQ(gpus_text(masked_plan(frontier_like(), doubled, 1)), "");
  doubled["SLURM_JOB_ID"] = "7";
  EXPECT_EQ(gpus_text(masked_plan(frontier_like(), doubled, 1)), "3");
}

TEST(GpuMasks, TheMostNumerousVendorIsUsedAndNvidiaOnATie) {
  Node node = node_with_gpus("pack:1 core:4 pu:1", &Core::package, {0, 0});
  node.gpus[0].vendor = GpuVendor::amd;
  EXPECT_EQ(gpus_text(masked_plan(node, {}, 1)), "1");
  node.gpus.push_back({.vendor = GpuVendor::amd, .id = "5"});
  EXPECT_EQ(gpus_text(masked_plan(node, {}, 1)), "0,5");
}

TEST(Placement, EachGpuGetsItsOwnL3GroupLessWhatIsWithheld) {
  const Plan plan =
      make_plan(restricted_to(frontier_like(), IdSet::parse("0-63") - IdSet::parse("0-56:8")), {.ranks = 8});
  EXPECT_EQ(cpus_text(plan), "1-7/9-15/17-23/25-31/33-39/41-47/49-55/57-63");
  EXPECT_EQ(gpus_text(plan), "4/5/2/3/6/7/0/1");
  EXPECT_TRUE(plan.notes.empty());
}

TEST(Placement, GpusOnIrregularDomainsGetThoseDomains) {
  const Plan plan = make_plan(node_with_gpus("pack:2 numa:4 core:14 pu:1", &Core::domain, {3, 1, 7, 5}), {.ranks = 4});
  EXPECT_EQ(cpus_text(plan) + " " + gpus_text(plan), "0-27/28-55/56-83/84-111 1/0/3/2");
}

TEST(Placement, PartitionsOfOneCardStayWithItsSocket) {
  Node node = node_with_gpus("pack:2 numa:1 core:6 pu:1", &Core::package, {0, 0, 0, 1, 1, 1}, GpuVendor::amd);
  for (auto& gpu : node.gpus) gpu.pci = gpu.near.contains(0) ? "a" : "b";
  const Plan plan = make_plan(node, {.ranks = 6});
  EXPECT_EQ(cpus_text(plan) + " " + gpus_text(plan), "0-1/2-3/4-5/6-7/8-9/10-11 0/1/2/3/4/5");
}

TEST(Placement, MemoryWithoutCpusIsNeitherAPlaceNorABudget) {
  const Plan plan =
      make_plan(load_synthetic_topology("pack:2 [numa(memory=8GiB)] [numa(memory=1GiB)] core:4 pu:2"), {.ranks = 4});
  EXPECT_EQ(column_text(table_of(plan).numa), "0/0/2/2");
  EXPECT_EQ(plan.ranks[0].memory_mib, 4096);
}

TEST(Placement, GivesUpAnEighthToStayInsideADomain) {
  const Node node = load_synthetic_topology("pack:1 numa:4 core:18 pu:1");
  const Plan plan = make_plan(restricted_to(node, IdSet::parse("0-51,54-69")), {.ranks = 4});
  EXPECT_EQ(cpus_text(plan), "0-15/18-33/36-51/54-69");
  EXPECT_TRUE(contains(plan.notes.at(0), "4 of 68 cores idle"));
}

TEST(Placement, RanksGetTheSameMixOfCoreKinds) {
  for (const char* description : {"pack:1 l3:1 core:14 pu:1", "pack:1 l3:7 core:2 pu:1"}) {
    Node node = load_synthetic_topology(description);
    for (auto& core : node.cores) core.kind = core.cpus.front() < 6 ? 0 : 1;
    for (int ranks = 1; ranks <= 14; ++ranks) {
      IdSet fast_counts;
      for (const auto& rank : make_plan(node, {.ranks = ranks}).ranks)
        fast_counts.insert((rank.cpus & IdSet::parse("0-5")).size());
      EXPECT_LE(fast_counts.back() - fast_counts.front(), 6 % ranks == 0 ? 0 : 1) << ranks;
    }
  }
}

TEST(Placement, LopsidedGpusLeaveCoresIdleAndSaySo) {
  const Node node = node_with_gpus("pack:2 numa:1 core:8 pu:1", &Core::package, {1, 1});
  const Plan plan = make_plan(node, {.ranks = 2});
  EXPECT_EQ(cpus_text(plan), "8-11/12-15");
  EXPECT_TRUE(contains(plan.notes.at(0), "--no-gpu"));
  EXPECT_EQ(cpus_text(make_plan(node, {.ranks = 2, .gpus_per_rank = 0})), "0-7/8-15");
  EXPECT_EQ(cpus_text(make_plan(node, {.ranks = 1})), "0-15");
}

TEST(Placement, ARankWithGpusOnBothSidesLeavesTheContestedOneAlone) {
  EXPECT_EQ(cpus_text(masked_plan(eight_gpus(), {{"CUDA_VISIBLE_DEVICES", "0,1,2,4"}}, 2)), "0-23/24-47");
}

TEST(Placement, OnlyTheRankWithGpusOnBothSidesSpansThem) {
  const Node node = node_with_gpus("pack:2 numa:1 core:21 pu:1", &Core::package, {0, 0, 0, 1, 1, 1});
  EXPECT_EQ(column_text(table_of(make_plan(node, {.ranks = 3})).numa), "0/0-1/1");
}

TEST(Placement, RanksThatSeeAllGpusAreNumberedRoundThem) {
  const Node node = node_with_gpus("pack:1 numa:4 core:4 pu:1", &Core::domain, {3, 2, 1, 0});
  EXPECT_EQ(gpus_text(make_plan(node, {.ranks = 8, .interleave = true})), "3/2/1/0/3/2/1/0");
  const Plan uneven = make_plan(node, {.ranks = 6, .interleave = true});
  for (int rank = 4; rank < 6; ++rank) EXPECT_EQ(uneven.ranks[rank].gpus[0].id, uneven.ranks[rank % 4].gpus[0].id);
}

TEST(Placement, APartOfANodeLiesTogether) {
  const Plan plan = make_plan(frontier_like(), {.ranks = 2, .part_cores = 16, .part_gpus = 2});
  EXPECT_EQ(cpus_text(plan) + " " + gpus_text(plan), "0-7/8-15 4/5");
}

TEST(Placement, SharesCoresOnlyAsFarAsAllowed) {
  const Node node = load_synthetic_topology("pack:1 core:2 pu:2");
  EXPECT_THROW(make_plan(node, {.ranks = 3}), Error);
  EXPECT_THROW(make_plan(node, {.ranks = 17, .max_ranks_per_core = 8}), Error);
  EXPECT_EQ(cpus_text(make_plan(node, {.ranks = 4, .max_ranks_per_core = 8})), "0-1/0-1/2-3/2-3");
}

TEST(Nics, TheFastestAndNearestAreSpreadEvenly) {
  Node node = load_synthetic_topology("pack:2 numa:1 core:4 pu:1");
  for (int i = 0; i < 4; ++i)
    node.nics.push_back(
        {"mlx5_" + std::to_string(i), Fabric::infiniband, 100, cpus_where(node, &Core::package, i / 2)});
  EXPECT_EQ(nics_text(make_plan(node, {.ranks = 4})), "mlx5_0/mlx5_1/mlx5_2/mlx5_3");
  EXPECT_EQ(nics_text(make_plan(node, {.ranks = 2})), "mlx5_0,mlx5_1/mlx5_2,mlx5_3");
  node.nics[1] = {"mlx5_1", Fabric::ethernet, 400, node.nics[1].near};
  node.nics[2].rate_gbps = 56;
  EXPECT_EQ(nics_text(make_plan(node, {.ranks = 2})), "mlx5_0/mlx5_3");
}

TEST(Settling, ASmallerGrantGivesASmallerBindingAndAWarning) {
  const RankSetup setup{.size = 4,
                        .placement = {.cores_per_rank = 8, .gpus_per_rank = 2},
                        .reserved_cpus = {16},
                        .planned_cores = 32,
                        .planned_gpus = 8};
  const Grant grant{IdSet::parse("16-24"), {1}, {{"ROCR_VISIBLE_DEVICES", "2,3"}}};
  const Node granted = granted_part(frontier_like(), grant, setup);
  const Plan plan = settle(granted, setup, 4);
  EXPECT_EQ(gpus_text(plan), "2/2/3/3");
  EXPECT_EQ(plan.ranks[0].cores, 2);
  EXPECT_EQ(plan.notes.size(), 2U);
  EXPECT_TRUE(contains(refusal([&] { settle(granted, setup, 9); }), "--oversubscribe"));
}

TEST(Settling, AnyChangeThatMattersChangesTheFingerprint) {
  const std::string expected = fingerprint_of(frontier_like());
  const std::vector<std::function<void(Node&)>> changes = {
      [](Node& node) { node.cores.pop_back(); },     [](Node& node) { node.cores[0].cpus.insert(64); },
      [](Node& node) { node.cores[20].domain = 0; }, [](Node& node) { node.gpus.pop_back(); },
      [](Node& node) { node.gpus[0].near = {0}; },   [](Node& node) { node.nics.push_back({"cxi0"}); }};
  for (const auto& change : changes) {
    Node node = frontier_like();
    change(node);
    EXPECT_NE(fingerprint_of(node), expected);
  }
}

}  // namespace
}  // namespace launch
