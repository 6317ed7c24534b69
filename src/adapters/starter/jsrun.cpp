#include <fmt/core.h>

#include "adapters/starter/starter.hpp"
#include "base/error.hpp"

namespace launch {
namespace {

class Jsrun : public Starter {
 public:
  Jsrun()
      : Starter({.name = "jsrun",
                 .scheduler = "lsf",
                 // jsrun sets Open MPI's names as well as its own.
                 .rank_variables = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE",
                                     "OMPI_COMM_WORLD_LOCAL_SIZE"},
                                    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_SIZE",
                                     "JSM_NAMESPACE_LOCAL_SIZE"}},
                 .step_variables = {"JSM_NAMESPACE_*", "JSM_JSRUN_PORT"},
                 .has_resource_sets = true,
                 .queues_steps = true}) {}

  Words words(const Start& start) const override {
    const Resources& resources = start.resources;
    Command command{.argv = {"jsrun"}};
    if (!start.blocks.empty()) {
      command.add("--erf_input", start.hostfile);
    } else if (!start.sets) {
      command.append(
          {"-n", std::to_string(resources.nodes), "-r", "1", "-a", std::to_string(resources.ranks_per_node)});
      command.append({"-c", "ALL_CPUS", "-g", "ALL_GPUS", "-d", start.cyclic ? "cyclic" : "packed", "-b", "none"});
      if (!resources.fills_nodes()) refuse_option("jsrun", "--total-ranks", "fill every node");
    } else {
      const int ranks = resources.ranks_per_node / start.sets->per_node;
      command.add("--rs_per_host", start.sets->per_node);
      command.add("--cpu_per_rs", start.sets->cores);
      command.add("--gpu_per_rs", start.sets->gpus);
      command.add("--tasks_per_rs", ranks);
      command.append({"-d", fmt::format("plane:{}", ranks), "--bind", "none"});
      command.add("--nrs", std::int64_t{resources.nodes} * start.sets->per_node);
    }
    if (start.label) command.add("--stdio_mode", "prepended");
    command.append(start.extra_args);
    return command.argv;
  }

  /// An explicit resource file, in which host 1 is the first compute node.
  std::string hostfile_text(const Start& start) const override {
    if (start.blocks.empty()) return "";
    std::string text = "cpu_index_using: logical\noverlapping_rs: allow\n";
    int rank = 0;
    for (const auto& block : start.blocks) {
      for (int node = 0; node < block.nodes; ++node, rank += block.ranks_per_node)
        text += fmt::format("rank: {}-{}: {{host: {}; cpu: *; gpu: *}}\n", rank, rank + block.ranks_per_node - 1,
                            block.first_node + node + 1);
    }
    return text;
  }
};

}  // namespace

const Starter& jsrun_starter() {
  static const Jsrun starter;
  return starter;
}

}  // namespace launch
