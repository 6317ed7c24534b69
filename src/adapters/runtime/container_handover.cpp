// What a rank's wrapper does to the engine's command, once it knows the rank's binding and the node's devices.
//
// Under apptainer, SingularityCE and shifter, an image's own variables beat inherited ones. Each of them has a way to
// set a variable that beats the image's, and we use it wherever it keeps the value. Other values are set by `env`
// inside the container.
#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/container.hpp"

namespace launch {
namespace {

/// What is added to an engine's command.
struct Additions {
  Words options;     ///< For the engine.
  Environment late;  ///< To be set inside the container.
  Words inside;      ///< Commands that run in the container, and end by running the program.
};

/// The variables that the image must not replace, with the values that the rank has outside.
Environment variables_to_keep(const ContainerRank& rank, const Binding& binding) {
  Environment outside = rank.inherited;
  binding.env.apply_to(outside);
  Environment kept = binding.env.set;
  for (const auto& name : rank.variables) {
    if (outside.contains(name)) {
      kept[name] = outside.at(name);
    }
  }
  return kept;
}

/// A farm's worker fills in each task's tokens later, and does that only in the words of the command.
bool may_hold_token(const std::string& value) { return contains(value, "%%"); }

Additions for_apptainer(const ContainerRank& rank, Binding& binding) {
  Additions additions;
  for (const auto& [name, value] : variables_to_keep(rank, binding)) {
    // These engines give the value to a shell, between double quotes. They refuse to set HOME.
    const bool would_be_expanded = value.find_first_of("$`\\") != std::string::npos;
    if (would_be_expanded || may_hold_token(value) || name == "HOME") {
      additions.late[name] = value;
      continue;
    }
    // The command `singularity` may be apptainer too, which remarks on a variable that has only the old prefix.
    binding.env.set["APPTAINERENV_" + name] = value;
    if (rank.engine == Engine::singularity) {
      binding.env.set["SINGULARITYENV_" + name] = value;
    }
  }
  // The host's GPU libraries are mounted there.
  if (additions.late.contains("LD_LIBRARY_PATH")) {
    additions.late["LD_LIBRARY_PATH"] += ":/.singularity.d/libs";
  }
  return additions;
}

Additions for_shifter(const ContainerRank& rank, const Binding& binding) {
  Additions additions;
  for (const auto& [name, value] : variables_to_keep(rank, binding)) {
    // Shifter refuses --env=NAME= as improperly formatted.
    if (value.empty()) {
      additions.late[name] = value;
    } else {
      additions.options.push_back(fmt::format("--env={}={}", name, value));
    }
  }
  return additions;
}

/// Whether the starter offers Cray's PMI, which only Cray MPICH speaks.
bool offers_cray_pmi(const Environment& inherited) {
  return inherited.contains("PMI_CONTROL_PORT") || inherited.contains("PMI_SHARED_SECRET") ||
         inherited.contains("PALS_APINFO");
}

/// Has podman-hpc put the host's Cray MPICH in the place of the image's MPICH.
void use_cray_mpich(const ContainerRank& rank, Binding& binding, Additions& additions) {
  const Environment kept = variables_to_keep(rank, binding);

  // Perlmutter sets this variable for everyone, but --cuda-mpi fails in an image that has no CUDA runtime.
  const bool wants_cuda = value_of(kept, "MPICH_GPU_SUPPORT_ENABLED") == "1";
  if (wants_cuda) {
    additions.options.emplace_back("--cuda-mpi");
  } else {
    additions.options.emplace_back("--mpi");
    binding.env.set["MPICH_GPU_SUPPORT_ENABLED"] = "0";
  }

  // With either option, local rank 0 starts a container that is named after its parent, and the other ranks wait for
  // that name. Our ranks each have their own parent. So each is told that it is the first and only one.
  binding.env.set["PODMANHPC_LOCALID_VAR"] = "RANK_IN_CONTAINER";
  binding.env.set["PODMANHPC_TASKS_PER_NODE_VAR"] = "RANKS_IN_CONTAINER";
  binding.env.set["RANK_IN_CONTAINER"] = "0";
  binding.env.set["RANKS_IN_CONTAINER"] = "1";

  // These options replace the two lists, so the user's are added again behind theirs.
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD"}) {
    if (kept.contains(name)) {
      const std::string script = fmt::format(R"(export {0}="${{{0}:+${0}:}}$1"; shift; exec "$@")", name);
      append(additions.inside, {"sh", "-c", script, "sh", kept.at(name)});
    }
  }
}

/// Its --env-host lets all of the rank's variables beat the image's.
Additions for_podman_hpc(const ContainerRank& rank, Binding& binding) {
  Additions additions;
  // OCI runtimes may reset the CPU mask, and a rootless one cannot be given a cpuset.
  if (!binding.cpus.empty()) {
    additions.inside = {"taskset", "-c", binding.cpus.to_string()};
  }
  if (!rank.joins_mpi_world) {
    return additions;
  }
  // PMI 1 and 2 need no option: podman-hpc always passes PMI_FD on.
  if (offers_cray_pmi(rank.inherited)) {
    use_cray_mpich(rank, binding, additions);
  } else if (rank.inherited.contains("PMIX_RANK")) {
    additions.options.emplace_back("--openmpi-pmix");
  }
  return additions;
}

Words env_words(const Environment& variables, const std::string& program) {
  if (variables.empty()) {
    return {};
  }
  Words words = {"env"};
  for (const auto& [name, value] : variables) {
    words.push_back(fmt::format("{}={}", name, value));
  }
  // env would take a program with = in its name for one more variable.
  if (contains(program, "=") || may_hold_token(program)) {
    append(words, {"nice", "-n", "0"});
  }
  return words;
}

void insert_at(Words& words, Words::const_iterator place, const Words& more) {
  words.insert(place, more.begin(), more.end());
}

/// Puts `options` after the engine's subcommand, and the GPU option for this node in the place of the planned one.
void set_options(const ContainerRank& rank, Words options, Words& command) {
  const auto engine = std::find(command.begin(), command.end(), name_of(rank.engine));
  if (command.end() - engine < 3) {
    return;
  }
  auto place = engine + 2;
  const bool is_planned_option =
      *place == gpu_option(rank.engine, GpuVendor::nvidia) || *place == gpu_option(rank.engine, GpuVendor::amd);
  if (is_planned_option) {
    place = command.erase(place);
  }
  if (const std::string option = gpu_option(rank.engine, rank.gpus); !option.empty()) {
    options.push_back(option);
  }
  insert_at(command, place, options);
}

/// Shifter's token stands among its options, directly before the "--" that ends them.
void complete_shifter(const Additions& additions, Words& command) {
  const auto token = std::find(command.begin(), command.end(), rank_settings_token);
  if (command.end() - token < 3) {
    return;
  }
  Words words = additions.options;
  words.emplace_back("--");
  append(words, env_words(additions.late, token[2]));
  insert_at(command, command.erase(token, token + 2), words);
}

/// The other engines' token stands between the image and the program.
void complete(const ContainerRank& rank, const Additions& additions, Words& command) {
  set_options(rank, additions.options, command);
  const auto token = std::find(command.begin(), command.end(), rank_settings_token);
  if (command.end() - token < 2) {
    return;
  }
  Words words = additions.inside;
  append(words, env_words(additions.late, token[1]));
  insert_at(command, command.erase(token), words);
}

}  // namespace

void hand_over(const ContainerRank& rank, Binding& binding, Words& command) {
  switch (rank.engine) {
    case Engine::apptainer:
    case Engine::singularity:
      complete(rank, for_apptainer(rank, binding), command);
      break;
    case Engine::podman_hpc:
      complete(rank, for_podman_hpc(rank, binding), command);
      break;
    case Engine::shifter:
      complete_shifter(for_shifter(rank, binding), command);
      break;
    case Engine::pyxis:  // The wrapper is inside the container already.
    case Engine::none:
      break;
  }
}

}  // namespace launch
