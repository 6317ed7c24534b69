#include "launch/runtime/runtime.hpp"

namespace launch {
namespace {

/// Sets ranks up as torchrun would. The wrapper sets the variables that differ from rank to rank.
class Torch : public Runtime {
 public:
  Torch() : Runtime({.name = "torch", .shows_all_gpus = true, .changes_binding = true}) {}

  std::string hint(const std::string& program, std::string_view source) const override {
    if (!contains(source, "torch.distributed") && !contains(source, "from torch import distributed")) return "";
    return program + " uses torch.distributed, which --runtime torch sets up as torchrun would";
  }

  void describe_rank(RankSetup& setup, const Request& request) const override {
    setup.torch = true;
    setup.cyclic = request.work.mpi.cyclic;
  }

  /// Where the ranks meet.
  void set_variables(JobVariables& variables, const RuntimeContext& context) const override {
    variables.looked_up["MASTER_PORT"] = Lookup::free_port;
    if (context.starter_names_hosts) return;
    if (context.is_here) {
      variables.defaults["MASTER_ADDR"] = "127.0.0.1";
    } else if (!context.layout.hosts.empty()) {
      variables.defaults["MASTER_ADDR"] = context.layout.hosts.front().name;
    } else {
      variables.looked_up["MASTER_ADDR"] = Lookup::first_host;
    }
  }
};

}  // namespace

const Runtime& torch_runtime() {
  static const Torch runtime;
  return runtime;
}

}  // namespace launch
