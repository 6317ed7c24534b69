// Ranks that see all of a node's GPUs, and pick one by their local rank.
#include <gtest/gtest.h>

#include "machines.hpp"
#include "ranks.hpp"

namespace launch {
namespace {

RankSetup torch_on(const std::string& gpus) {
  RankSetup setup = setup_with_gpus(GpuVendor::nvidia, gpus);
  setup.runtime = "torch";
  setup.placement.interleave = true;
  return setup;
}

TEST(AllGpusVisible, ARankSeesOnlyItsOwnMigInstance) {
  EXPECT_EQ(environment_of_rank(torch_on("MIG-a/MIG-b"), 1).at("CUDA_VISIBLE_DEVICES"), "MIG-b");
}

TEST(AllGpusVisible, OnMigEachTorchRankIsAGroupOfOne) {
  Environment variables = environment_of_rank(torch_on("MIG-a/MIG-b"), 1);
  EXPECT_EQ(variables["LOCAL_RANK"], "0");
  EXPECT_EQ(variables["LOCAL_WORLD_SIZE"], "1");
  EXPECT_EQ(variables["GROUP_RANK"], "1");
  EXPECT_EQ(variables["GROUP_WORLD_SIZE"], "2");
}

TEST(AllGpusVisible, RanksTakeTheOrderOfIntelsGpus) {
  const Node node = node_with_gpus("pack:2 numa:1 core:4 pu:1", &Core::package, {1, 0}, GpuVendor::intel);
  const Plan plan = make_plan(node, {.ranks = 2, .interleave = true});
  EXPECT_EQ(gpus_text(plan), "0/1");
  EXPECT_EQ(cpus_text(plan), "4-7/0-3");
}

}  // namespace
}  // namespace launch
