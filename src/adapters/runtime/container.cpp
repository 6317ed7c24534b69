#include "adapters/runtime/container.hpp"

#include <fmt/core.h>

#include "base/error.hpp"

namespace launch {
namespace {

Words mounts_of(const Container& container, const ContainerContext& context) {
  Words mounts;
  for (const auto& path : context.own_paths) {
    if (path.find_first_of(":,;") != std::string::npos) {
      throw Error(
          fmt::format("{} cannot be mounted in a container: engines read : , and ; as separators", in_quotes(path)),
          "run from a directory, and choose an --output-dir, without those characters");
    }
    if (!contains(mounts, path + ":" + path)) mounts.push_back(path + ":" + path);
  }
  append(mounts, container.mounts);
  return mounts;
}

}  // namespace

std::string parse_mount(std::string_view text) {
  Words parts = split(trim(text), ':');
  if (parts.size() == 1) parts.push_back(parts[0]);
  if (parts.size() > 3 || !parts[0].starts_with('/') || !parts[1].starts_with('/') ||
      text.find_first_of(",;") != std::string_view::npos) {
    throw Error(fmt::format("{} is not a mount", in_quotes(text)),
                "write SOURCE, SOURCE:TARGET or SOURCE:TARGET:ro with absolute paths, and one --mount for each");
  }
  return join(parts, ":");
}

std::string gpu_option(Engine engine, std::optional<GpuVendor> gpus) {
  const bool is_like_apptainer = engine == Engine::apptainer || engine == Engine::singularity;
  if (is_like_apptainer && gpus == GpuVendor::nvidia) {
    return "--nv";
  }
  if (is_like_apptainer && gpus == GpuVendor::amd) {
    return "--rocm";
  }
  if (engine == Engine::podman_hpc && gpus) {
    return "--gpu";
  }
  return "";
}

Words container_words(const Container& container, const ContainerContext& context) {
  const std::string token(rank_settings_token);
  // hand_over looks for this option directly after the engine's subcommand.
  const std::string gpus = gpu_option(container.engine, context.gpus);
  Command command;
  switch (container.engine) {
    case Engine::apptainer:
    case Engine::singularity:
      command.append({name_of(container.engine), "exec"});
      if (!gpus.empty()) command.add(gpus);
      for (const auto& mount : mounts_of(container, context)) command.add("--bind", mount);
      command.add("--pwd", context.working_directory);
      command.append({container.image, token});
      break;
    case Engine::shifter:
      // Shifter shows the site's file systems by itself, and refuses to mount over them.
      command.append({"shifter", "--image=" + container.image, "--workdir=" + context.working_directory});
      if (!container.mounts.empty()) command.add("--volume=" + join(container.mounts, ";"));
      command.append({token, "--"});
      break;
    case Engine::podman_hpc:
      // One container per rank: ranks that join a shared one do not descend from their wrapper.
      command.append({"podman-hpc", "run"});
      if (!gpus.empty()) command.add(gpus);
      command.append({"--rm", "--interactive", "--env-host", "--network=host", "--ipc=host"});
      for (const auto& mount : mounts_of(container, context)) command.add("--volume", mount);
      command.add("--workdir", context.working_directory);
      command.append({container.image, token});
      break;
    default:
      break;
  }
  return command.argv;
}

Words pyxis_options(const Container& container, const ContainerContext& context) {
  // The wrapper runs inside, so its variables need no help. These would lose to the image's.
  Words options = {"--container-image=" + container.image,
                   "--container-mounts=" + join(mounts_of(container, context), ","),
                   "--container-workdir=" + context.working_directory};
  if (!context.variables.empty()) options.push_back("--container-env=" + join(context.variables, ","));
  return options;
}

}  // namespace launch
