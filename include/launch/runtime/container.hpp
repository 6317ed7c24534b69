#pragma once

#include <optional>

#include "launch/model/plan.hpp"
#include "launch/model/request.hpp"

namespace launch {

/// Reads SOURCE[:TARGET[:FLAGS]], and returns it with the target filled in.
std::string parse_mount(std::string_view text);

/// What a container needs of the job around it.
struct ContainerContext {
  std::string working_directory;
  Words own_paths;  ///< Ours, to be visible at the same place inside.
  std::optional<GpuVendor> gpus;
  Words variables;  ///< The names of those that the job sets.
};

/// The words that run a rank's program in the container. None for pyxis, where srun does that...
Words container_words(const Container& container, const ContainerContext& context);
/// ...given these.
Words pyxis_options(const Container& container, const ContainerContext& context);

/// On the node: carries a rank's variables and CPUs across the engine whose command is among `program`'s words.
void hand_over(Engine engine, Binding& binding, Words& program);

}  // namespace launch
