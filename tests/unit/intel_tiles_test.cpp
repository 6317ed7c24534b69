// Intel's cards, whose two tiles may each count as a GPU.
#include <gtest/gtest.h>

#include "machines.hpp"
#include "plan/gpu_mask.hpp"
#include "plan/settle.hpp"
#include "ranks.hpp"
#include "sites.hpp"
#include "support.hpp"

namespace launch {
namespace {

/// A card on each of two packages, as these variables show them.
Node two_cards(const Environment& inherited) {
  Node node = node_with_gpus("pack:2 numa:1 core:4 pu:1", &Core::package, {0, 1}, GpuVendor::intel);
  for (auto& gpu : node.gpus) {
    gpu.tiles = 2;
  }
  node.gpus = visible_gpus(node.gpus, inherited);
  return node;
}

TEST(IntelTiles, AMaskWithoutAHierarchyNamesTiles) {
  const Node node = two_cards({{"ZE_AFFINITY_MASK", "1,2"}});
  ASSERT_EQ(node.gpus.size(), 2U);
  EXPECT_EQ(node.gpus[0].near.to_string(), "0-3");
  EXPECT_EQ(node.gpus[1].near.to_string(), "4-7");
}

TEST(IntelTiles, ARankReadsItsMaskAsTheInheritedOneWasMeant) {
  const auto hierarchy = [](const Environment& inherited) {
    return environment_of_rank(setup_with_gpus(GpuVendor::intel, "1"), 0, inherited).at("ZE_FLAT_DEVICE_HIERARCHY");
  };
  EXPECT_EQ(hierarchy({}), "COMPOSITE");
  EXPECT_EQ(hierarchy({{"ZE_AFFINITY_MASK", "1"}}), "FLAT");
  EXPECT_EQ(hierarchy({{"ZE_AFFINITY_MASK", "1.0"}}), "COMPOSITE");
  EXPECT_EQ(hierarchy({{"ZE_AFFINITY_MASK", "1"}, {"ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"}}), "COMPOSITE");
  EXPECT_EQ(hierarchy({{"ZE_FLAT_DEVICE_HIERARCHY", "COMBINED"}}), "COMBINED");
}

TEST(IntelTiles, EnvDecidesWhatThePlanCounts) {
  const Composition made = composed("aurora", "1:gpu", [](JobRequest& request, Site& site) {
    site.environment["ZE_FLAT_DEVICE_HIERARCHY"] = "COMPOSITE";
    request.around.env["ZE_FLAT_DEVICE_HIERARCHY"] = "FLAT";
  });
  EXPECT_EQ(made.job.layouts.at(0).ranks, 12);
  EXPECT_TRUE(contains(step_text(made), " --rank-per-gpu "));
}

TEST(IntelTiles, RanksThatWereCountedByCardsAreNotRunOnTiles) {
  const RankSetup setup{.size = 2, .placement = {.ranks = 2}, .rank_per_gpu = true};
  const std::string said = refusal([&] { settle(two_cards({{"ZE_FLAT_DEVICE_HIERARCHY", "FLAT"}}), setup, 2); });
  EXPECT_TRUE(contains(said, "give --env ZE_FLAT_DEVICE_HIERARCHY=FLAT")) << said;
}

TEST(IntelTiles, RanksThatWereCountedByTilesAreNotRunOnCards) {
  const RankSetup setup{.size = 4, .placement = {.ranks = 4}, .rank_per_gpu = true};
  const std::string said = refusal([&] { settle(two_cards({}), setup, 4); });
  EXPECT_TRUE(contains(said, "give --env ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE")) << said;
}

TEST(IntelTiles, ANumberOfRanksTakesTheTilesThatTheJobHas) {
  const RankSetup setup{.size = 4, .placement = {.ranks = 4}};
  EXPECT_EQ(gpus_text(settle(two_cards({{"ZE_FLAT_DEVICE_HIERARCHY", "FLAT"}}), setup, 4)), "0/1/2/3");
}

}  // namespace
}  // namespace launch
