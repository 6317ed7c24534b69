#include <fmt/core.h>

#include "adapters/starter/starter.hpp"
#include "base/error.hpp"
#include "base/hosts.hpp"

namespace launch {
namespace {

/// Whether a block distribution would not do. It spreads fewer ranks evenly, and since Slurm 26.05 it takes the nodes
/// in the order of the site's topology, so that rank 0 can be on any of them. A plane distribution does neither.
bool needs_host_order(const Start& start) {
  return !start.cyclic && (!start.resources.fills_nodes() || (start.rank_0_first && start.resources.nodes > 1));
}

/// Whether the hostfile says where each rank goes. A plane distribution gives the first node too many ranks where
/// there are more ranks than CPUs.
bool places_each_rank(const Start& start) {
  return !start.blocks.empty() || (needs_host_order(start) && start.resources.overcommit);
}

std::string distribution_of(const Start& start) {
  if (places_each_rank(start) && !start.hostfile.empty()) return "arbitrary";
  if (start.cyclic) return "cyclic";
  if (needs_host_order(start)) return fmt::format("plane={}", start.resources.ranks_per_node);
  return "block";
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
  // A step holds all its job's GPUs and memory unless it says otherwise.
  if (start.partial) command.add("--exact");
  if (start.names_gpus && start.gres_only && resources.gpus_per_node > 0) {
    command.add("--gres", fmt::format("gpu:{}", resources.gpus_per_node));
  } else if (start.names_gpus) {
    command.add_if_set("--gpus-per-node", resources.gpus_per_node);
  }
  if (start.partial && resources.memory_mib > 0) command.add("--mem", fmt::format("{}M", resources.memory_mib));
  if (start.overlap) command.add("--overlap");
  command.add("--distribution=" + distribution_of(start));
  // Not --relative: since Slurm 24.05 that lets a step have other nodes.
  command.add_if_set("--nodelist", start.hostfile);
  // Not --gpu-bind=none: that erases the node's GPU mask.
  // Slurm kills the ranks of a node that it has given up, if that answers again. That counts as a bad exit.
  command.append({"--cpu-bind=none", start.outlives_nodes ? "--kill-on-bad-exit=0" : "--kill-on-bad-exit=1", "--wait=0",
                  "--export=ALL"});
  if (start.outlives_nodes) command.add("--no-kill");
  // By default every rank gets a copy.
  if (start.input_to_first) command.add("--input=0");
  if (start.unbuffered) command.add("--unbuffered");
  if (start.label) command.add("--label");
  command.append(start.extra_args);
  return command.argv;
}

class Srun : public Starter {
 public:
  Srun()
      : Starter({.name = "srun",
                 .scheduler = "slurm",
                 .rank_variables = {{"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS"}},
                 .misleading_variables = {"SLURM_CPU_BIND*", "SLURM_GPU_BIND*", "SLURM_MEM_BIND*", "SLURM_GPUS",
                                          "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET", "SLURM_NTASKS_PER_TRES",
                                          "SLURM_TRES_PER_TASK", "SLURM_TRES_BIND", "SLURM_NTASKS_PER_GPU",
                                          "SLURM_CPUS_PER_GPU", "SLURM_NTASKS_PER_NODE", "SLURM_CPUS_PER_TASK",
                                          "SRUN_CPUS_PER_TASK"},
                 // Open MPI goes by the old names, so SLURM_JOB_ID and SLURM_JOB_NODELIST can stay.
                 .step_variables = {"SLURM_STEP*", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS", "SLURM_NPROCS",
                                    "SLURM_MPI_TYPE", "SLURM_JOBID", "SLURM_NODELIST"},
                 .inside_step = {{"SLURM_OVERLAP", "1"}},
                 .takes_nodes = true,
                 .runs_pyxis = true,
                 .queues_steps = true,
                 .gives_all_cpus = true,
                 .mpi_plugin_variable = "SLURM_MPI_TYPE",
                 .hosts_variable = "SLURM_STEP_NODELIST"}) {}

  Words words(const Start& start) const override {
    Command command{.argv = {"srun"}};
    const bool counts_nodes = distribution_of(start) != "arbitrary";
    if (counts_nodes) command.add("-N", start.resources.nodes);
    command.add("-n", start.resources.total_ranks);
    if (counts_nodes && start.resources.fills_nodes()) command.add("--ntasks-per-node", start.resources.ranks_per_node);
    command.append(srun_options(start));
    return command.argv;
  }

  bool move_to_hosts(Words& words, const Start& start) const override {
    if (start.blocks.empty()) set_option(words, "-N", std::to_string(start.hosts.size()));
    if (start.blocks.empty()) set_option(words, "-n", std::to_string(count_slots(start.hosts)));
    // Slurm keeps a step's resources until its last node has answered, which a lost one never does.
    if (start.overlap && !contains(words, "--overlap")) words.emplace_back("--overlap");
    if (set_option(words, "--nodelist", start.hostfile)) return true;
    Words names;
    for (const Host& host : start.hosts) names.push_back(host.name);
    append(words, {"--nodelist", fold_host_names(names)});
    return false;
  }

  std::optional<Words> options_for_runtime(const Start& start) const override {
    Words options = {"-N", std::to_string(start.resources.nodes)};
    append(options, srun_options(start));
    return options;
  }

  bool reads_hostfile(const Start& start) const override {
    return places_each_rank(start) || !start.first_node.empty();
  }

  /// A line for each rank of an arbitrary distribution, and otherwise for each host: Slurm 22.05 counts lines as nodes.
  std::string hostfile_text(const Start& start) const override {
    const bool lists_ranks = places_each_rank(start) || contains(start.extra_args, "--distribution=arbitrary");
    std::string text;
    for (const auto& host : reads_hostfile(start) ? start.hosts : std::vector<Host>{}) {
      const int lines = lists_ranks ? host.slots : 1;
      for (int line = 0; line < lines; ++line) text += host.name + "\n";
    }
    return text;
  }

  std::optional<Command> plugins_query() const override { return Command{{"srun", "--mpi=list"}}; }

  std::optional<std::string> plugin_for(const MpiLibrary& library, std::string_view offered) const override {
    if (library.family == MpiFamily::none) return "none";
    // Cray's MPI comes with a plugin of its own, which the site has made the default.
    if (library.family == MpiFamily::cray) return "";
    if ((library.needs_pmix || library.family == MpiFamily::open_mpi) && contains(offered, "pmix")) return "pmix";
    if (!library.needs_pmix && contains(offered, "pmi2")) return "pmi2";
    return std::nullopt;
  }

  int local_size(const Environment& environment) const override {
    const auto node = decimal(value_of(environment, "SLURM_NODEID"));
    const std::string list = value_of(environment, "SLURM_STEP_TASKS_PER_NODE");
    if (!node || list.empty()) return 0;
    const auto counts = from_origin("SLURM_STEP_TASKS_PER_NODE", [&] { return parse_repeat_counts(list); });
    return *node < size_of(counts) ? counts[*node] : 0;
  }

  std::optional<Broadcast> broadcast(const std::string& from, const std::string& to, int nodes) const override {
    const std::string count = std::to_string(nodes);
    return Broadcast{{{"sbcast", "--preserve", "--force", from, to}},
                     {{"srun", "-N", count, "-n", count, "--mpi=none", "rm", "-f", to}}};
  }
};

}  // namespace

const Starter& srun_starter() {
  static const Srun starter;
  return starter;
}

}  // namespace launch
