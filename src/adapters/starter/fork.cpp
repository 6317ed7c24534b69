#include "adapters/starter/starter.hpp"

namespace launch {
namespace {

/// Our own, for ranks on one machine that need no MPI. It has no command: the job starts each rank itself.
class Fork : public Starter {
 public:
  Fork()
      : Starter({.name = "fork",
                 .rank_variables = {{"LAUNCH_RANK", "LAUNCH_LOCAL_RANK", "LAUNCH_SIZE", "LAUNCH_LOCAL_SIZE"}},
                 .reaches_other_nodes = false}) {}

  Words words(const Start& /*start*/) const override { return {}; }
};

}  // namespace

const Starter& fork_starter() {
  static const Fork starter;
  return starter;
}

}  // namespace launch
