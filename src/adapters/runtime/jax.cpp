#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/meeting.hpp"

namespace launch {
namespace {

/// Lets jax.distributed.initialize() go without arguments.
class Jax : public Runtime {
 public:
  Jax() : Runtime({.name = "jax", .runs_tasks = true, .meets_at_rank_0 = true}) {}

  std::string hint(const std::string& program, std::string_view source) const override {
    return contains(source, "jax.distributed") ? program + " uses jax.distributed, which --runtime jax sets up" : "";
  }

  void describe_rank(RankSetup& setup, const JobRequest& /*request*/) const override { setup.runtime = traits.name; }

  void set_variables(JobVariables& variables, const RuntimeContext& context) const override {
    for (const char* name : {"JAX_COORDINATOR_ADDRESS", "JAX_LOCAL_DEVICE_IDS"}) {
      if (context.inherited.contains(name)) variables.unset.emplace_back(name);
    }
    arrange_meeting(variables, context, "LAUNCH_JAX_HOST", "JAX_COORDINATOR_PORT");
  }

  void set_rank_variables(Binding& binding, const RankContext& rank) const override {
    Environment variables = {
        {"JAX_COORDINATOR_ADDRESS", fmt::format("{}:{}", meeting_host(rank.identity, rank.inherited, "LAUNCH_JAX_HOST"),
                                                value_of(rank.inherited, "JAX_COORDINATOR_PORT"))}};
    // JAX would take the GPU whose number is the local rank, and a rank sees only its own.
    const auto& gpus = rank.setup.table.gpus;
    if (!rank.setup.unbound && !gpus.empty()) {
      Words ids;
      const int ranks = size_of(gpus);
      const int first = static_cast<int>(std::find(gpus.begin(), gpus.end(), gpus[rank.row]) - gpus.begin());
      for (int i = 0; i < size_of(gpus[rank.row]); ++i)
        ids.push_back(std::to_string(rank.setup.placement.interleave ? first + i * ranks : i));
      variables["JAX_LOCAL_DEVICE_IDS"] = join(ids, ",");
    }
    // JAX 0.9 has no variables for a rank and a size. It reads srun's, or Open MPI 4's where it sees the first of
    // these.
    if (rank.setup.launcher != "srun") {
      variables["OMPI_MCA_orte_hnp_uri"] = "";
      binding.env.set["OMPI_COMM_WORLD_RANK"] = std::to_string(rank.identity.rank);
      binding.env.set["OMPI_COMM_WORLD_LOCAL_RANK"] = std::to_string(rank.identity.local_rank);
      binding.env.set["OMPI_COMM_WORLD_SIZE"] = std::to_string(rank.identity.size);
    }
    for (const auto& [name, value] : variables) {
      if (!rank.inherited.contains(name)) binding.env.set[name] = value;
    }
  }
};

}  // namespace

const Runtime& jax_runtime() {
  static const Jax runtime;
  return runtime;
}

}  // namespace launch
