#include "adapters/runtime/meeting.hpp"
#include "adapters/runtime/runtime.hpp"

namespace launch {
namespace {

/// Sets ranks up as torchrun would.
class Torch : public Runtime {
 public:
  Torch()
      : Runtime({.name = "torch",
                 .shows_all_gpus = true,
                 .changes_binding = true,
                 .runs_tasks = true,
                 .meets_at_rank_0 = true,
                 .picks_gpu_by_local_rank = true}) {}

  std::string hint(const std::string& program, std::string_view source) const override {
    if (!contains(source, "torch.distributed") && !contains(source, "from torch import distributed")) return "";
    return program + " uses torch.distributed, which --runtime torch sets up as torchrun would";
  }

  void describe_rank(RankSetup& setup, const JobRequest& request) const override {
    setup.runtime = traits.name;
    setup.cyclic = request.around.mpi.cyclic;
  }

  void set_variables(JobVariables& variables, const RuntimeContext& context) const override {
    const JobRequest& request = context.request;
    // Lightning knows torchrun by the first of these, and would otherwise believe SLURM_*.
    variables.exports.insert({{"TORCHELASTIC_RUN_ID", "launch-" + base_name(context.run_directory)},
                              {"TORCHELASTIC_MAX_RESTARTS",
                               std::to_string(std::max(1, request.retry.attempts) * (1 + request.where.spares) - 1)},
                              {"TORCHELASTIC_USE_AGENT_STORE", "False"},
                              {"ROLE_NAME", "default"}});
    arrange_meeting(variables, context, "MASTER_ADDR", "MASTER_PORT");
  }

  void set_rank_variables(Binding& binding, const RankContext& rank) const override {
    const RankIdentity& identity = rank.identity;
    Environment& set = binding.env.set;
    set["RANK"] = set["ROLE_RANK"] = std::to_string(identity.rank);
    set["LOCAL_RANK"] = std::to_string(identity.local_rank);
    if (identity.size > 0) set["WORLD_SIZE"] = set["ROLE_WORLD_SIZE"] = std::to_string(identity.size);
    if (identity.local_size > 0) set["LOCAL_WORLD_SIZE"] = std::to_string(identity.local_size);

    const int per_node = std::max(1, rank.setup.placement.ranks);
    const int nodes = std::max(1, (identity.size + per_node - 1) / per_node);
    set["GROUP_RANK"] = std::to_string(rank.setup.cyclic ? identity.rank % nodes : identity.rank / per_node);
    set["GROUP_WORLD_SIZE"] = std::to_string(nodes);

    const auto attempt = decimal(value_of(rank.inherited, "LAUNCH_ATTEMPT")).value_or(1);
    set["TORCHELASTIC_RESTART_COUNT"] = std::to_string(attempt - 1);
    if (std::string host = meeting_host(identity, rank.inherited, "MASTER_ADDR"); !host.empty())
      set["MASTER_ADDR"] = std::move(host);
  }
};

}  // namespace

const Runtime& torch_runtime() {
  static const Torch runtime;
  return runtime;
}

}  // namespace launch
