#include "adapters/starter/starter.hpp"

#include <gtest/gtest.h>

#include "adapters/starter/open_mpi_session.hpp"

namespace launch {
namespace {

Start two_nodes_of_four() {
  return {.resources = {.nodes = 2, .ranks_per_node = 4, .total_ranks = 8}, .hosts = {{"a", 4}, {"b", 4}}};
}

std::string srun_line(const Start& start) { return join(srun_starter().words(start), " "); }

TEST(Srun, LeavesTheOrderOfHostsToTheSite) {
  EXPECT_TRUE(contains(srun_line(two_nodes_of_four()), "--distribution=block"));
}

TEST(Srun, PutsRank0OnTheFirstHostWhereTheOthersLookForIt) {
  Start start = two_nodes_of_four();
  start.rank_0_first = true;
  EXPECT_TRUE(contains(srun_line(start), "--distribution=plane=4"));
}

TEST(Srun, PlacesEachRankWhereAPlaneWouldOverfillANode) {
  Start start = two_nodes_of_four();
  start.rank_0_first = true;
  start.resources.overcommit = true;
  start.hostfile = "/run/hosts";
  EXPECT_TRUE(contains(srun_line(start), "--distribution=arbitrary --nodelist /run/hosts"));
  EXPECT_EQ(srun_starter().hostfile_text(start), "a\na\na\na\nb\nb\nb\nb\n");
}

TEST(Srun, NamesTheNodesThatTheDriverPicks) {
  Start start = two_nodes_of_four();
  start.first_node = "2";
  start.hostfile = "/run/hosts";
  EXPECT_EQ(srun_starter().hostfile_text(start), "a\nb\n");
  EXPECT_TRUE(contains(srun_line(start), "--nodelist /run/hosts"));
  EXPECT_FALSE(contains(srun_line(start), "--relative"));
}

TEST(Hydra, PassesOnEveryVariableButTheGpuMasks) {
  const Environment environment = {{"A", "1"}, {"CUDA_VISIBLE_DEVICES", "0"}, {"GPU_DEVICE_ORDINAL", "0"}, {"Z", ""}};
  EXPECT_EQ(mpirun_starter().keeping_gpu_masks(MpiFamily::mpich, {"mpirun"}, environment), (Words{"-genvlist", "A,Z"}));
}

TEST(Hydra, KeepsTheUsersOwnListOfVariables) {
  const Environment environment = {{"A", "1"}, {"CUDA_VISIBLE_DEVICES", "0"}};
  EXPECT_TRUE(mpirun_starter().keeping_gpu_masks(MpiFamily::mpich, {"mpirun", "-genvnone"}, environment).empty());
}

TEST(OpenMpiSession, IsNewInsideAStepOfOurs) {
  Environment around = open_mpi_session("/dev/shm", "outer", {});
  around["OMPI_MCA_orte_tmpdir_base"] = "/tmp";
  EXPECT_EQ(own_open_mpi_session(open_mpi_session("/dev/shm", "inner", around)), "/dev/shm/launch-ompi.inner");
}

TEST(OpenMpiSession, StaysWhereTheUserPutIt) {
  EXPECT_TRUE(open_mpi_session("/dev/shm", "x", {{"OMPI_MCA_orte_tmpdir_base", "/fast"}}).empty());
  EXPECT_TRUE(open_mpi_session("/dev/shm", "x", {}, {"mpirun", "--mca", "orte_top_session_dir", "/fast"}).empty());
}

TEST(OpenMpiSession, OfTheUsersIsNeverOursToRemove) {
  EXPECT_EQ(own_open_mpi_session({{open_mpi_session_variable, "/fast/ompi"}}), "");
}

}  // namespace
}  // namespace launch
