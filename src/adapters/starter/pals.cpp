#include "adapters/starter/starter.hpp"
#include "base/error.hpp"
#include "model/job.hpp"

namespace launch {
namespace {

class Pals : public Starter {
 public:
  Pals()
      : Starter(
            {.name = "pals",
             .scheduler = "pbs",
             .rank_variables = {{"PALS_RANKID", "PALS_LOCAL_RANKID", "", "PALS_LOCAL_SIZE"}},
             .step_variables = {"PALS_APID", "PALS_APINFO", "PALS_RANKID", "PALS_LOCAL_*", "PALS_NODEID", "PALS_FD"},
             .numbers_programs = true,
             .takes_nodes = true}) {}

  Words words(const Start& start) const override {
    if (start.cyclic) refuse_option("PALS", "--distribution cyclic", "leave it out");
    Command command{.argv = {"mpiexec"}};
    if (start.blocks.size() > 1 && start.blocks[1].first_node == 0)
      refuse_option("PALS", "--same-nodes", "give each part its own nodes, or use --starter mpirun");
    if (start.blocks.empty())
      command.append(
          {"-n", std::to_string(start.resources.total_ranks), "--ppn", std::to_string(start.resources.ranks_per_node)});
    if (reads_hostfile(start)) command.add("--hostfile", start.hostfile);
    command.add("--cpu-bind", "none");
    if (start.label) command.add("--label");
    command.append(start.extra_args);
    return command.argv;
  }

  bool move_to_hosts(Words& words, const Start& start) const override {
    if (start.blocks.empty()) set_option(words, "-n", std::to_string(count_slots(start.hosts)));
    if (!set_option(words, "--hostfile", start.hostfile)) append(words, {"--hostfile", start.hostfile});
    return true;
  }

  bool reads_hostfile(const Start& start) const override { return !start.first_node.empty(); }

  std::string hostfile_text(const Start& start) const override {
    std::string text;
    for (const auto& host : reads_hostfile(start) ? start.hosts : std::vector<Host>{}) text += host.name + "\n";
    return text;
  }

  Words repeated(const Words& /*words*/) const override { return {"--ppn", std::string(ranks_per_node_token), "-n"}; }
};

}  // namespace

const Starter& pals_starter() {
  static const Pals starter;
  return starter;
}

}  // namespace launch
