// What a rank's wrapper adds to a container engine's command.
#include "adapters/runtime/container.hpp"

#include <gtest/gtest.h>

#include "sites.hpp"

namespace launch {
namespace {

struct HandedOver {
  std::string command;
  Environment variables;
};

HandedOver handed_over(const ContainerRank& rank, std::optional<GpuVendor> planned = std::nullopt,
                       const std::string& program = "./app") {
  Words command = container_words({rank.engine, "image"}, {.working_directory = "/work", .gpus = planned});
  command.push_back(program);
  Binding binding;
  hand_over(rank, binding, command);
  return {join(command, " "), binding.env.set};
}

ContainerRank podman_rank_on_a_cray() {
  return {.engine = Engine::podman_hpc, .inherited = {{"PMI_CONTROL_PORT", "1234"}}, .joins_mpi_world = true};
}

TEST(ContainerGpus, ANodeWithoutGpusGetsNoGpuOption) {
  EXPECT_EQ(handed_over({.engine = Engine::apptainer}, GpuVendor::nvidia).command,
            "apptainer exec --pwd /work image ./app");
}

TEST(ContainerGpus, TheNodesVendorReplacesThePlannedOne) {
  EXPECT_EQ(handed_over({.engine = Engine::singularity, .gpus = GpuVendor::amd}, GpuVendor::nvidia).command,
            "singularity exec --rocm --pwd /work image ./app");
}

TEST(ContainerGpus, PyxisLeavesTheDriverOutOnNodesWithoutGpus) {
  const auto visible_devices = [](const std::string& node_type) {
    const Composition made = composed("perlmutter", "1", [&](JobRequest& request, Site& /*site*/) {
      request.where.node_type = node_type;
      request.around.container = {Engine::pyxis, "image"};
    });
    return value_of(made.job.variables.defaults, "NVIDIA_VISIBLE_DEVICES");
  };
  EXPECT_EQ(visible_devices("cpu"), "void");
  EXPECT_EQ(visible_devices("gpu"), "");
}

TEST(ContainerVariables, TheBindingBeatsEnv) {
  const ContainerRank rank{Engine::apptainer, {{"CUDA_VISIBLE_DEVICES", "0,1"}}, {"CUDA_VISIBLE_DEVICES"}};
  Binding binding{.env = {.set = {{"CUDA_VISIBLE_DEVICES", "1"}}}};
  Words command;
  hand_over(rank, binding, command);
  EXPECT_EQ(binding.env.set["APPTAINERENV_CUDA_VISIBLE_DEVICES"], "1");
}

TEST(ContainerVariables, HomeIsSetInsideApptainer) {
  EXPECT_EQ(handed_over({Engine::apptainer, {{"HOME", "/data"}}, {"HOME"}}).command,
            "apptainer exec --pwd /work image env HOME=/data ./app");
}

TEST(ContainerVariables, AProgramIsNotTakenForAVariable) {
  EXPECT_EQ(handed_over({Engine::shifter, {{"A", ""}}, {"A"}}, std::nullopt, "./n=1/app").command,
            "shifter --image=image --workdir=/work -- env A= nice -n 0 ./n=1/app");
}

TEST(PodmanMpi, CraysPmiGetsCrayMpich) {
  EXPECT_TRUE(handed_over(podman_rank_on_a_cray()).command.starts_with("podman-hpc run --mpi --rm "));
}

TEST(PodmanMpi, EachRankStartsItsOwnContainer) {
  Environment variables = handed_over(podman_rank_on_a_cray()).variables;
  EXPECT_EQ(variables[variables["PODMANHPC_LOCALID_VAR"]], "0");
  EXPECT_EQ(variables[variables["PODMANHPC_TASKS_PER_NODE_VAR"]], "1");
}

TEST(PodmanMpi, GpuAwareMpiIsUsedOnlyWhereEnvAsksForIt) {
  ContainerRank rank = podman_rank_on_a_cray();
  rank.inherited["MPICH_GPU_SUPPORT_ENABLED"] = "1";
  EXPECT_EQ(handed_over(rank).variables["MPICH_GPU_SUPPORT_ENABLED"], "0");
  rank.variables = {"MPICH_GPU_SUPPORT_ENABLED"};
  EXPECT_TRUE(handed_over(rank).command.starts_with("podman-hpc run --cuda-mpi --rm "));
}

TEST(PodmanMpi, TheUsersLibrariesComeAfterCrays) {
  ContainerRank rank = podman_rank_on_a_cray();
  rank.inherited["LD_LIBRARY_PATH"] = "/mine";
  rank.variables = {"LD_LIBRARY_PATH"};
  EXPECT_TRUE(handed_over(rank).command.ends_with(
      R"(export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$1"; shift; exec "$@" sh /mine ./app)"));
}

TEST(PodmanMpi, PmixGetsItsOwnOption) {
  const ContainerRank rank{.engine = Engine::podman_hpc, .inherited = {{"PMIX_RANK", "1"}}, .joins_mpi_world = true};
  EXPECT_TRUE(handed_over(rank).command.starts_with("podman-hpc run --openmpi-pmix --rm "));
}

TEST(PodmanMpi, ARankThatWorksAloneGetsNoMpi) {
  ContainerRank rank = podman_rank_on_a_cray();
  rank.joins_mpi_world = false;
  EXPECT_TRUE(handed_over(rank).command.starts_with("podman-hpc run --rm "));
}

}  // namespace
}  // namespace launch
