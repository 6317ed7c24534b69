// What Legate is told of the ranks, and which ranks it cannot take.
#include <gtest/gtest.h>

#include "bind/bind.hpp"
#include "sites.hpp"
#include "support.hpp"

namespace launch {
namespace {

TEST(LegateRanks, AreToldInVariablesThatLegateReads) {
  const RankSetup setup{.size = 8, .runtime = "legate"};
  Environment variables = binding_for(setup, {.rank = 5, .local_rank = 1, .size = 8, .local_size = 4}, 1, {}).env.set;
  EXPECT_EQ(variables["MV2_COMM_WORLD_RANK"], "5");
  EXPECT_EQ(variables["MV2_COMM_WORLD_LOCAL_RANK"], "1");
  EXPECT_EQ(variables["MV2_COMM_WORLD_SIZE"], "8");
  EXPECT_EQ(variables["MV2_COMM_WORLD_LOCAL_SIZE"], "4");
}

TEST(LegateRanks, UnevenOnesAreRefused) {
  const auto with_six_ranks = [](JobRequest& request, Site& /*site*/) {
    request.around.runtime = "legate";
    request.shape.total_ranks = 6;
    request.origins["total-ranks"] = {.text = "--total-ranks"};
  };
  EXPECT_EQ(refusal([&] { composed("perlmutter", "2:4", with_six_ranks); }),
            "--total-ranks: 6 ranks on 2 nodes are not equally many on each, which Legate needs; "
            "give NODES:RANKS alone, as in 2:4");
}

}  // namespace
}  // namespace launch
