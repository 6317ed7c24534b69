#include "launch/starter/starter.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace launch {
namespace {

bool needs_hostfile(const Start& start) { return start.hosts.size() > 64; }

void add_hosts(Command& command, const Start& start, const char* list_flag, const char* file_flag) {
  if (needs_hostfile(start)) return command.add(file_flag, start.hostfile);
  Words entries;
  for (const auto& host : start.hosts) {
    entries.push_back(start.starter == Starter::pals ? host.name : fmt::format("{}:{}", host.name, host.slots));
  }
  command.add_if_set(list_flag, join(entries, ","));
}

Command srun_command(const Start& start) {
  Command command{.argv = {"srun"}};
  command.add("-N", start.resources.nodes);
  command.add("-n", start.resources.total_ranks);
  if (start.resources.fills_nodes()) command.add("--ntasks-per-node", start.resources.ranks_per_node);
  command.append(srun_options(start));
  return command;
}

Command jsrun_command(const Start& start) {
  const Resources& resources = start.resources;
  Command command{.argv = {"jsrun"}};
  if (start.sets.per_node == 0) {
    command.append({"-n", std::to_string(resources.nodes), "-r", "1", "-a", std::to_string(resources.ranks_per_node)});
    command.append({"-c", "ALL_CPUS", "-g", "ALL_GPUS", "-d", start.cyclic ? "cyclic" : "packed", "-b", "none"});
    if (!resources.fills_nodes()) refuse_option("jsrun", "--total-ranks", "fill every node");
  } else {
    const int ranks = resources.ranks_per_node / start.sets.per_node;
    command.add("--rs_per_host", start.sets.per_node);
    command.add("--cpu_per_rs", start.sets.cores);
    command.add("--gpu_per_rs", start.sets.gpus);
    command.add("--tasks_per_rs", ranks);
    command.append({"-d", fmt::format("plane:{}", ranks), "--bind", "none"});
    command.add("--nrs", std::int64_t{resources.nodes} * start.sets.per_node);
  }
  if (start.label) command.add("--stdio_mode", "prepended");
  command.append(start.extra_args);
  return command;
}

/// The same for Open MPI 4 and 5.
Command open_mpi_command(const Start& start) {
  Command command{.argv = {start.mpi.mpirun}};
  if (start.as_root) command.add("--allow-run-as-root");
  command.add("-n", start.resources.total_ranks);
  // Naming the host keeps mpirun out of any allocation that we are in.
  if (start.here) command.add("-H", fmt::format("localhost:{}", start.resources.total_ranks));
  add_hosts(command, start, "-H", "--hostfile");
  if (!contains(start.extra_args, "--map-by") && !start.here) {
    const std::string filled = fmt::format("ppr:{}:node", start.resources.ranks_per_node);
    command.add("--map-by", start.cyclic                                           ? "node"
                            : start.hosts.empty() || start.resources.fills_nodes() ? filled
                                                                                   : "slot");
    // In an allocation it caps the slots at the tasks that were asked for, whatever the CPUs.
    if (!contains(start.extra_args, "--oversubscribe")) command.add("--oversubscribe");
  }
  // Left alone, it binds one or two ranks to a single core each.
  if (!contains(start.extra_args, "--bind-to")) command.add("--bind-to", "none");
  if (start.label) command.add("--tag-output");
  auto parameters = start.mca;
  // Told of enough slots, Open MPI does not notice that ranks share cores, and they would spin against each other.
  if (start.resources.overcommit) parameters.emplace_back("mpi_yield_when_idle", "1");
  for (const auto& [name, value] : parameters) {
    if (!contains(start.extra_args, name)) command.append({"--mca", name, value});
  }
  for (const auto& [name, value] : start.exports) command.add("-x", name + "=" + value);
  for (const auto& name : start.inherited_exports) command.add("-x", name);
  command.append(start.extra_args);
  return command;
}

Command hydra_command(const Start& start) {
  Command command{.argv = {start.mpi.mpirun}};
  command.add("-n", start.resources.total_ranks);
  if (start.here && !contains(start.extra_args, "-launcher")) command.append({"-launcher", "fork"});
  if (start.here) command.add("-hosts", fmt::format("localhost:{}", start.resources.total_ranks));
  add_hosts(command, start, "-hosts", "-f");
  const auto is_full = [&](const Host& host) { return host.slots == start.resources.ranks_per_node; };
  // -ppn overrides each host's slots.
  if (!start.here && start.cyclic && std::all_of(start.hosts.begin(), start.hosts.end(), is_full)) {
    command.add("-ppn", 1);
  } else if (!start.here && start.hosts.empty()) {
    command.add("-ppn", start.resources.ranks_per_node);
  }
  if (!contains(start.extra_args, "-bind-to")) command.add("-bind-to", "none");
  if (start.label) command.add("-prepend-rank");
  for (const auto& [name, value] : start.exports) command.append({"-genv", name, value});
  command.append(start.extra_args);
  return command;
}

Command pals_command(const Start& start) {
  if (start.cyclic) refuse_option("PALS", "--distribution cyclic", "leave it out");
  Command command{.argv = {"mpiexec"}};
  command.add("-n", start.resources.total_ranks);
  command.add("--ppn", start.resources.ranks_per_node);
  command.add("--cpu-bind", "none");
  if (start.label) command.add("--label");
  command.append(start.extra_args);
  return command;
}

Command flux_command(const Start& start) {
  const Resources& resources = start.resources;
  Command command{.argv = {"flux", "run"}};
  command.add("-N", resources.nodes);
  if (resources.fills_nodes()) {
    command.add(fmt::format("--tasks-per-node={}", resources.ranks_per_node));
  } else {
    command.add("-n", resources.total_ranks);
  }
  // By default Flux ends a job 30 s after its first task exits, even with success.
  command.append(
      {"-x", "-o", "cpu-affinity=off", "-o", "gpu-affinity=off", "-o", "exit-timeout=none", "-o", "exit-on-error"});
  if (start.cyclic) command.add("--taskmap=cyclic");
  if (start.label) command.add("--label-io");
  command.append(start.extra_args);
  return command;
}

}  // namespace

const Words& names_of(MpiFamily /*unused*/) {
  static const Words names = {"none", "openmpi", "mpich"};
  return names;
}

Words srun_options(const Start& start) {
  const Resources& resources = start.resources;
  Command command;
  // Slurm 22.05 does not hand sbatch's -c down to srun, so it is repeated here. But it also confines the step to that
  // many CPUs of Slurm's choosing, so where ranks do not divide a node evenly the step takes it whole.
  const bool leaves_cpus =
      resources.whole_nodes &&
      (resources.cpus_per_rank * resources.ranks_per_node < resources.node_cpus || !resources.fills_nodes());
  if (leaves_cpus || resources.cpus_per_rank == 0) {
    command.add("--whole");
  } else {
    command.add("-c", resources.cpus_per_rank);
  }
  if (resources.overcommit) command.add("--overcommit");
  if (start.partial) {
    // A step holds all its job's GPUs and memory unless it says otherwise.
    command.add("--exact");
    command.add_if_set("--gpus-per-node", resources.gpus_per_node);
    if (resources.memory_mib > 0) command.add("--mem", fmt::format("{}M", resources.memory_mib));
  }
  if (start.overlap) command.add("--overlap");
  if (start.cyclic) {
    command.add("--distribution=cyclic");
  } else if (!resources.fills_nodes()) {
    command.add(fmt::format("--distribution=plane={}", resources.ranks_per_node));
  } else {
    command.add("--distribution=block");
  }
  // Not --gpu-bind=none: that erases the node's GPU mask.
  command.append({"--cpu-bind=none", "--kill-on-bad-exit=1", "--wait=0", "--export=ALL"});
  if (start.label) command.add("--label");
  command.append(start.extra_args);
  return command.argv;
}

Words starter_words(const Start& start) {
  switch (start.starter) {
    case Starter::srun:
      return srun_command(start).argv;
    case Starter::jsrun:
      return jsrun_command(start).argv;
    case Starter::mpirun:
      return (start.mpi.family == MpiFamily::mpich ? hydra_command(start) : open_mpi_command(start)).argv;
    case Starter::pals:
      return pals_command(start).argv;
    case Starter::flux:
      return flux_command(start).argv;
    default:
      if (start.resources.total_ranks == 1) return {};
      return {start.self, "fork", "--ranks", std::to_string(start.resources.total_ranks), "--"};
  }
}

std::string launcher_of(const Start& start) {
  return start.starter == Starter::fork && start.resources.total_ranks == 1 ? "local" : name_of(start.starter);
}

std::string hostfile_text(const Start& start) {
  std::string text;
  if (start.starter != Starter::mpirun || !needs_hostfile(start)) return text;
  const char* separator = start.mpi.family == MpiFamily::mpich ? ":" : " slots=";
  for (const auto& host : start.hosts) text += fmt::format("{}{}{}\n", host.name, separator, host.slots);
  return text;
}

bool misleads_starter(const std::string& variable) {
  static const Words prefixes = {"OMPI_COMM_WORLD_", "MV2_COMM_WORLD_", "MPI_LOCAL",     "PMIX_SERVER_",
                                 "SLURM_CPU_BIND",   "SLURM_GPU_BIND",  "SLURM_MEM_BIND"};
  static const Words names = {"PMI_RANK",
                              "PMI_SIZE",
                              "PMI_FD",
                              "PMIX_RANK",
                              "PMIX_NAMESPACE",
                              "SLURM_GPUS_PER_TASK",
                              "SLURM_TRES_PER_TASK",
                              "SLURM_TRES_BIND",
                              "SLURM_NTASKS_PER_GPU",
                              "SLURM_CPUS_PER_GPU",
                              "SLURM_NTASKS_PER_NODE",
                              "SLURM_CPUS_PER_TASK",
                              "SRUN_CPUS_PER_TASK"};
  return contains(names, variable) || std::any_of(prefixes.begin(), prefixes.end(),
                                                  [&](const auto& prefix) { return variable.starts_with(prefix); });
}

}  // namespace launch
