#include "launch/base/error.hpp"
#include "launch/starter/starter.hpp"

namespace launch {
namespace {

class Pals : public Starter {
 public:
  Pals()
      : Starter({.name = "pals",
                 .scheduler = "pbs",
                 .rank_variables = {{"PALS_RANKID", "PALS_LOCAL_RANKID", "", "PALS_LOCAL_SIZE"}}}) {}

  Words words(const Start& start) const override {
    if (start.cyclic) refuse_option("PALS", "--distribution cyclic", "leave it out");
    Command command{.argv = {"mpiexec"}};
    command.add("-n", start.resources.total_ranks);
    command.add("--ppn", start.resources.ranks_per_node);
    command.add("--cpu-bind", "none");
    if (start.label) command.add("--label");
    command.append(start.extra_args);
    return command.argv;
  }
};

}  // namespace

const Starter& pals_starter() {
  static const Pals starter;
  return starter;
}

}  // namespace launch
