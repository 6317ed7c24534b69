// Ray refuses ROCR_VISIBLE_DEVICES without HIP_VISIBLE_DEVICES, and a HIP mask that differs from CUDA's.
#include <gtest/gtest.h>

#include "ranks.hpp"

namespace launch {
namespace {

RankSetup ray_with(GpuVendor vendor, const std::string& gpus) {
  RankSetup setup = setup_with_gpus(vendor, gpus);
  setup.runtime = "ray";
  return setup;
}

TEST(RayMasks, HipsMaskCountsTheRanksOwnGpus) {
  Environment variables = environment_of_rank(ray_with(GpuVendor::amd, "0,1/4,5"), 1);
  EXPECT_EQ(variables["ROCR_VISIBLE_DEVICES"], "4,5");
  EXPECT_EQ(variables["HIP_VISIBLE_DEVICES"], "0,1");
}

TEST(RayMasks, NoGpuLeavesHipsMaskEmpty) {
  const RankSetup setup{.size = 1, .placement = {.gpus_per_rank = 0}, .runtime = "ray"};
  EXPECT_EQ(environment_of_rank(setup, 0).at("HIP_VISIBLE_DEVICES"), "");
}

TEST(RayMasks, AmdsMaskIsClearedOnNvidiaGpus) {
  const Environment from_slurm = {{"CUDA_VISIBLE_DEVICES", "0,1"}, {"ROCR_VISIBLE_DEVICES", "0,1"}};
  EXPECT_FALSE(environment_of_rank(ray_with(GpuVendor::nvidia, "0/1"), 1, from_slurm).contains("ROCR_VISIBLE_DEVICES"));
}

TEST(RayMasks, AnUnboundRankKeepsItsGpus) {
  const RankSetup setup{.size = 1, .unbound = true, .runtime = "ray"};
  const Environment inherited = {{"CUDA_VISIBLE_DEVICES", "1"}, {"ROCR_VISIBLE_DEVICES", "2,3"}};
  EXPECT_EQ(environment_of_rank(setup, 0, inherited).at("HIP_VISIBLE_DEVICES"), "1");
}

TEST(RayMasks, SlurmsCopyOfAmdsMaskIsCleared) {
  const RankSetup setup{.size = 1, .gpu_vendor = GpuVendor::amd, .unbound = true, .runtime = "ray"};
  const Environment from_slurm = {{"CUDA_VISIBLE_DEVICES", "2,3"}, {"ROCR_VISIBLE_DEVICES", "2,3"}};
  Environment variables = environment_of_rank(setup, 0, from_slurm);
  EXPECT_FALSE(variables.contains("CUDA_VISIBLE_DEVICES"));
  EXPECT_EQ(variables["HIP_VISIBLE_DEVICES"], "0,1");
}

}  // namespace
}  // namespace launch
