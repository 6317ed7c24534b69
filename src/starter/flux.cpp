#include <fmt/core.h>

#include "launch/starter/starter.hpp"

namespace launch {
namespace {

class FluxRun : public Starter {
 public:
  FluxRun()
      : Starter({.name = "flux",
                 .scheduler = "flux",
                 .rank_variables = {{"FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID", "FLUX_JOB_SIZE"}},
                 .queues_steps = true}) {}

  Words words(const Start& start) const override {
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
    if (start.terminal) command.add("--unbuffered");
    if (start.label) command.add("--label-io");
    command.append(start.extra_args);
    return command.argv;
  }
};

}  // namespace

const Starter& flux_starter() {
  static const FluxRun starter;
  return starter;
}

}  // namespace launch
