#include "launch/runtime/container.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/base/error.hpp"

namespace launch {
namespace {

/// Stands where the wrapper puts what only it knows: a rank's variables and CPUs.
constexpr std::string_view rank_token = "%%RANK_SETTINGS%%";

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

Words container_words(const Container& container, const ContainerContext& context) {
  Command command;
  switch (container.engine) {
    case Engine::apptainer:
      command.append({"apptainer", "exec"});
      if (context.gpus == GpuVendor::nvidia) command.add("--nv");
      if (context.gpus == GpuVendor::amd) command.add("--rocm");
      for (const auto& mount : mounts_of(container, context)) command.add("--bind", mount);
      command.add("--pwd", context.working_directory);
      command.add(container.image);
      break;
    case Engine::shifter:
      // Shifter shows the site's file systems by itself, and refuses to mount over them.
      command.append({"shifter", "--image=" + container.image, "--workdir=" + context.working_directory});
      if (!container.mounts.empty()) command.add("--volume=" + join(container.mounts, ";"));
      command.append({std::string(rank_token), "--"});
      break;
    case Engine::podman_hpc:
      // One container per rank: ranks that join a shared one do not descend from their wrapper.
      command.append({"podman-hpc", "run", "--rm", "--interactive", "--env-host", "--network=host", "--ipc=host"});
      if (context.gpus) command.add("--gpu");
      for (const auto& mount : mounts_of(container, context)) command.add("--volume", mount);
      command.add("--workdir", context.working_directory);
      command.append({container.image, std::string(rank_token)});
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

void hand_over(Engine engine, Binding& binding, Words& program) {
  Words settings;
  // An image's own variables beat inherited ones, except when passed in these ways.
  for (const auto& [name, value] : Environment(binding.env.set)) {
    if (engine == Engine::apptainer) binding.env.set["APPTAINERENV_" + name] = value;
    if (engine == Engine::shifter) settings.push_back(fmt::format("--env={}={}", name, value));
  }
  // OCI runtimes may reset the CPU mask, and a rootless one cannot be given a cpuset.
  if (engine == Engine::podman_hpc && !binding.cpus.empty()) settings = {"taskset", "-c", binding.cpus.to_string()};
  // Only these two have the token, and before any word of the user's program.
  if (engine != Engine::shifter && engine != Engine::podman_hpc) return;
  const auto token = std::find(program.begin(), program.end(), rank_token);
  if (token != program.end()) program.insert(program.erase(token), settings.begin(), settings.end());
}

}  // namespace launch
