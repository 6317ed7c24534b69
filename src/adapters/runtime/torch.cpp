#include "adapters/runtime/meeting.hpp"
#include "adapters/runtime/runtime.hpp"

namespace launch {
namespace {

/// Sets ranks up as torchrun would. The wrapper sets the variables that differ from rank to rank.
class Torch : public Runtime {
 public:
  Torch()
      : Runtime({.name = "torch",
                 .shows_all_gpus = true,
                 .changes_binding = true,
                 .runs_tasks = true,
                 .meets_at_rank_0 = true}) {}

  std::string hint(const std::string& program, std::string_view source) const override {
    if (!contains(source, "torch.distributed") && !contains(source, "from torch import distributed")) return "";
    return program + " uses torch.distributed, which --runtime torch sets up as torchrun would";
  }

  void describe_rank(RankSetup& setup, const Request& request) const override {
    setup.torch = true;
    setup.cyclic = request.work.mpi.cyclic;
  }

  void set_variables(JobVariables& variables, const RuntimeContext& context) const override {
    const Request& request = context.request;
    // Lightning knows torchrun by the first of these, and would otherwise believe SLURM_*.
    variables.exports.insert(
        {{"TORCHELASTIC_RUN_ID", "launch-" + base_name(context.run_directory)},
         {"TORCHELASTIC_MAX_RESTARTS", std::to_string(request.asks.requeue ? request.asks.attempts - 1 : 0)},
         {"TORCHELASTIC_USE_AGENT_STORE", "False"},
         {"ROLE_NAME", "default"}});
    arrange_meeting(variables, context, "MASTER_ADDR", "MASTER_PORT");
  }
};

}  // namespace

const Runtime& torch_runtime() {
  static const Torch runtime;
  return runtime;
}

}  // namespace launch
