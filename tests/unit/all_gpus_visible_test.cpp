// Ranks that see all of a node's GPUs, and pick one by their local rank.
#include <gtest/gtest.h>

#include "machines.hpp"
#include "ranks.hpp"

namespace launch {
namespace {

RankSetup torch_on(const std::string& gpus) {
  RankSetup setup = setup_with_gpus(GpuVendor::nvidia, gpus);
  setup.torch = setup.placement.interleave = true;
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

}  // namespace
}  // namespace launch
