#include "plan/claims.hpp"

#include <gtest/gtest.h>

#include <set>

#include "plan/planner.hpp"
#include "support.hpp"

namespace launch {
namespace {

TEST(Parts, GetTheirOwnCoresAndGpusAndEvenShares) {
  Dice dice(13);
  for (int trial = 0; trial < 300; ++trial) {
    const int packages = dice.between(1, 4);
    Node node = estimated_node(packages, packages * dice.between(12, 20), dice.between(1, 2),
                               packages * dice.between(0, 2), 64000);
    for (int i = 0; i < size_of(node.gpus); ++i)
      node.gpus[i].near = node.cores[i * size_of(node.cores) / size_of(node.gpus)].cpus;
    std::vector<Claim> claims(dice.between(2, 3));
    for (auto& claim : claims)
      claim = {dice.between(1, 2), dice.between(0, 2), 1, dice.one_in(3) ? std::optional(0) : std::nullopt};
    SCOPED_TRACE(trial);

    const std::vector<Node> pieces = divide_node(node, claims, false);
    IdSet used;
    std::set<std::string> gpus;
    std::int64_t memory_mib = 0;
    for (int i = 0; i < size_of(claims); ++i) {
      const Claim claim = parse_claim(claim_text(claims[i]));
      const Plan plan = make_plan(pieces[i], {claim.ranks, claim.cores_per_rank, claim.gpus_per_rank});
      for (const auto& gpu : pieces[i].gpus) EXPECT_TRUE(gpus.insert(gpu.id).second && claim.gpus_per_rank != 0);
      for (const auto& rank : plan.ranks) {
        EXPECT_EQ(rank.cores, claim.cores_per_rank > 0 ? claim.cores_per_rank : plan.ranks[0].cores);
        EXPECT_EQ(rank.cpus.size(), rank.cores * node.cores[0].cpus.size());
        EXPECT_EQ(rank.numa, domains_of(node, rank.cpus));
        EXPECT_FALSE(used.intersects(rank.cpus));
        used.insert(rank.cpus);
        memory_mib += rank.memory_mib;
      }
    }
    EXPECT_LE(memory_mib, memory_mib_of(node));
  }
}

TEST(Parts, ThatDoNotFitAreRefused) {
  const Node node = estimated_node(1, 8, 1, 2, 0);
  EXPECT_TRUE(contains(refusal([&] { divide_node(node, {{2, 4}, {1}}, false); }), "do not fit on 8 cores"));
  EXPECT_TRUE(contains(refusal([&] { divide_node(node, {{2, 0, 1, 1}, {1, 0, 1, 1}}, true); }), "3 GPUs"));
}

}  // namespace
}  // namespace launch
