#pragma once

#include <optional>

#include "model/job_request.hpp"
#include "model/plan.hpp"

namespace launch {

/// Reads SOURCE[:TARGET[:FLAGS]], and returns it with the target filled in.
std::string parse_mount(std::string_view text);

/// What a container needs of the job around it.
struct ContainerContext {
  std::string working_directory;
  Words own_paths;                ///< Ours, to be visible at the same place inside.
  std::optional<GpuVendor> gpus;  ///< As planned. Each node corrects this.
  Words variables;                ///< The names of those that the job sets.
};

/// The engine's option that brings the host's GPU driver into the container. Empty where it needs or has none.
std::string gpu_option(Engine engine, std::optional<GpuVendor> gpus);

/// Stands among `container_words` where the wrapper puts what only it knows: a rank's variables and CPUs.
constexpr std::string_view rank_settings_token = "%%RANK_SETTINGS%%";

/// The words that run a rank's program in the container. None for pyxis, where srun does that...
Words container_words(const Container& container, const ContainerContext& context);
/// ...given these.
Words pyxis_options(const Container& container, const ContainerContext& context);

/// A rank that is about to enter a container, as its node sees it.
struct ContainerRank {
  Engine engine = Engine::none;
  Environment inherited;
  Words variables;  ///< The names of those that the user gave with --env.
  std::optional<GpuVendor> gpus;
  bool joins_mpi_world = false;  ///< It has other ranks, and the user has not said that each works alone.
};

/// On the node: carries a rank's variables, CPUs, GPUs and MPI into the container. `command` has `container_words`
/// in it.
void hand_over(const ContainerRank& rank, Binding& binding, Words& command);

}  // namespace launch
