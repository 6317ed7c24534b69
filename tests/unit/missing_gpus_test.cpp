// A node that has fewer GPUs than the user asked for.
#include <gtest/gtest.h>

#include "machines.hpp"
#include "plan/settle.hpp"
#include "sites.hpp"
#include "support.hpp"

namespace launch {
namespace {

Node node_with_two_gpus() { return node_with_gpus("pack:1 core:4 pu:1", &Core::package, {0, 0}); }

TEST(MissingGpus, ARankDoesNotStartWithFewerThanWereAskedFor) {
  const RankSetup setup{.size = 2, .placement = {.ranks = 2, .gpus_per_rank = 2}, .asked_gpus = 2};
  const std::string said = refusal([&] { settle(node_with_two_gpus(), setup, 2); });
  EXPECT_TRUE(said.starts_with("--gpus-per-rank asks for 2 GPUs for each rank, but the job has 2 GPUs")) << said;
}

TEST(MissingGpus, AShareThatNobodyAskedForShrinks) {
  const RankSetup setup{.size = 2, .placement = {.ranks = 2, .gpus_per_rank = 2}};
  EXPECT_EQ(gpus_text(settle(node_with_two_gpus(), setup, 2)), "0/1");
}

TEST(MissingGpus, TheRanksAreToldWhatSpecAskedFor) {
  EXPECT_TRUE(contains(step_text(composed("perlmutter", "1:gpu")), " --asked-gpus 1 "));
  EXPECT_FALSE(contains(step_text(composed("perlmutter", "1:4")), "--asked-gpus"));
}

}  // namespace
}  // namespace launch
