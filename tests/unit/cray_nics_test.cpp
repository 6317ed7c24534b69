// Cray MPICH is told the NICs of the plan.
#include <gtest/gtest.h>

#include "ranks.hpp"

namespace launch {
namespace {

/// The policy and the mapping that rank 0 gets.
std::string cray_variables(const std::string& nics, const std::string& domains, const Environment& inherited = {}) {
  RankSetup setup{.table = {.numa = parse_id_column(domains), .nics = parse_name_column(nics)}};
  setup.size = setup.placement.ranks = size_of(setup.table.nics);
  Environment variables = environment_of_rank(setup, 0, inherited);
  return variables["MPICH_OFI_NIC_POLICY"] + " " + variables["MPICH_OFI_NIC_MAPPING"];
}

TEST(CrayNics, EachRankGetsTheNicOfThePlan) {
  EXPECT_EQ(cray_variables("cxi3/cxi2/cxi1/cxi0", "0/1/2/3"), "USER 0:3;1:2;2:1;3:0");
}

TEST(CrayNics, RanksMayShareANic) { EXPECT_EQ(cray_variables("cxi1/cxi1/cxi0/cxi0", "0/0/1/1"), "USER 0:2-3;1:0-1"); }

TEST(CrayNics, AnInheritedPolicyIsKept) {
  EXPECT_EQ(cray_variables("cxi1/cxi0", "0/1", {{"MPICH_OFI_NIC_POLICY", "GPU"}}), "GPU ");
}

TEST(CrayNics, NumaGivesWayWhereRanksSpanDomains) {
  EXPECT_EQ(cray_variables("cxi1,cxi2/cxi0,cxi3", "0-1/2-3", {{"MPICH_OFI_NIC_POLICY", "NUMA"}}), "USER 0:1;1:0");
}

TEST(CrayNics, NoMappingNamesNicsThatTheUserHasHidden) {
  EXPECT_EQ(cray_variables("cxi1/cxi0", "0/1", {{"MPICH_OFI_NUM_NICS", "1"}}), " ");
}

TEST(CrayNics, InfinibandGetsNone) { EXPECT_EQ(cray_variables("mlx5_1/mlx5_0", "0/1"), " "); }

}  // namespace
}  // namespace launch
