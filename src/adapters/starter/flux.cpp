#include <fmt/core.h>

#include "adapters/starter/starter.hpp"

namespace launch {
namespace {

class FluxRun : public Starter {
 public:
  FluxRun()
      : Starter({.name = "flux",
                 .scheduler = "flux",
                 .rank_variables = {{"FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID", "FLUX_JOB_SIZE"}},
                 .step_variables = {"FLUX_TASK_*", "FLUX_JOB_SIZE", "FLUX_JOB_ID", "FLUX_PMI_*"},
                 .takes_many_steps = true,
                 .queues_steps = true,
                 .divides_any_node = true}) {}

  Words words(const Start& start) const override {
    const Resources& resources = start.resources;
    Command command{.argv = {"flux", "run"}};
    command.add("-N", resources.nodes);
    if (!start.blocks.empty()) {
      Words runs;
      for (const auto& block : start.blocks)
        runs.push_back(fmt::format("[{},{},{},1]", block.first_node, block.nodes, block.ranks_per_node));
      command.add("-n", resources.total_ranks);
      command.add("--taskmap=manual:[" + join(runs, ",") + "]");
    } else if (resources.fills_nodes()) {
      command.add(fmt::format("--tasks-per-node={}", resources.ranks_per_node));
    } else {
      // Flux would spread them evenly.
      const int full = resources.nodes - 1;
      command.add("-n", resources.total_ranks);
      if (full > 0)
        command.add(fmt::format("--taskmap=manual:[[0,{0},{1},1],[{0},1,{2},1]]", full, resources.ranks_per_node,
                                resources.total_ranks - full * resources.ranks_per_node));
    }
    if (start.partial && resources.fills_nodes()) {
      command.add(
          fmt::format("--cores={}", std::int64_t{resources.total_ranks} * std::max(1, resources.cpus_per_rank)));
      if (resources.gpus_per_node > 0) command.add(fmt::format("--gpus-per-node={}", resources.gpus_per_node));
    } else {
      command.add("-x");
    }
    // On part of a node, only these masks tell the ranks which part.
    if (resources.whole_nodes) command.append({"-o", "cpu-affinity=off", "-o", "gpu-affinity=off"});
    // By default Flux ends a job 30 s after its first task exits, even with success.
    command.append({"-o", "exit-timeout=none"});
    // Open MPI 4 would otherwise insist on Flux's PMI.
    if (start.forms_no_world)
      command.append({"-o", "pmi=off", "--env=OMPI_MCA_schizo=^flux", "--env=OMPI_MCA_ess_singleton_isolated=1"});
    if (start.cyclic) command.add("--taskmap=cyclic");
    if (start.unbuffered) command.add("--unbuffered");
    if (start.label) command.add("--label-io");
    command.append(start.extra_args);
    return command.argv;
  }

  /// Flux 0.88's -o exit-on-error loses the failing rank's last output, and looks only at the first rank to exit.
  std::optional<Command> abort_command(const Environment& environment) const override {
    return Command{{"flux", "cancel", "-m", "a rank has failed", value_of(environment, "FLUX_JOB_ID")}};
  }

  /// It rewrites {{size}} and the like in a task's words, and has no escape. It leaves variables alone.
  void protect(Command& command, std::size_t own_words) const override {
    const Words task(command.argv.begin() + static_cast<std::ptrdiff_t>(own_words), command.argv.end());
    if (!contains(join(task, " "), "{{")) return;
    command.env.set["LAUNCH_WORDS"] = shell_words(task);
    command.argv.resize(own_words);
    command.append({"bash", "--posix", "-c", R"(eval "unset LAUNCH_WORDS; exec $LAUNCH_WORDS")"});
  }
};

}  // namespace

const Starter& flux_starter() {
  static const FluxRun starter;
  return starter;
}

}  // namespace launch
