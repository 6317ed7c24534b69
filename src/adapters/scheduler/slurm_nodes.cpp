#include "adapters/scheduler/slurm_nodes.hpp"
#include <fmt/core.h>
#include <set>
#include "adapters/scheduler/slurm_options.hpp"
#include "base/error.hpp"
#include "base/hosts.hpp"
#include "base/lines.hpp"

namespace launch {

namespace {

/// With those that a job's own words leave out.
std::string exclusion_of(const Words& hosts, const Wishes& wishes) {
  Words lists = wishes.excluded;
  lists.push_back(fold_host_names(hosts));
  return join(lists, ",");
}

class SlurmNodeFailures : public NodeFailures {
 public:
  Command states_query(const std::string& cluster, const Words& hosts) const override {
    Command command{{"sinfo", "--all", "-h", "-N", "-o", "%N|%c %m %G|%T|%H", "-n", fold_host_names(hosts)},
                    {{{"SLURM_TIME_FORMAT", "%s"}}, {"SINFO_*", "SLURM_CLUSTERS"}}};
    command.add_if_set("--clusters", cluster);
    return command;
  }

  std::vector<NodeState> parse_states(std::string_view output) const override {
    std::vector<NodeState> nodes;
    std::set<std::string> seen;  // A node has a line for each of its partitions.
    for (const auto& line : split(output, '\n')) {
      const Words fields = split(line, '|');
      if (fields.size() != 4 || !seen.insert(fields[0]).second) continue;
      // A * marks a node that does not respond, such as a draining one that has crashed.
      const bool is_down = fields[2].starts_with("down") || fields[2].ends_with('*');
      LineReader shape(fields[1]);
      nodes.push_back({.host = fields[0],
                       .shape = fields[1],
                       .down_since = is_down ? decimal(trim(fields[3])).value_or(0) : 0,
                       .cpus = shape.number().value_or(0),
                       .memory_mib = shape.number().value_or(0)});
    }
    return nodes;
  }

  Command trial_without(Command submit, const Words& hosts) const override {
    Words& words = submit.argv;
    words.pop_back();  // The script.
    // The jobs that it waited for may be forgotten by now.
    const auto dependency = std::find(words.begin(), words.end(), "--dependency");
    if (words.end() - dependency > 1) words.erase(dependency, dependency + 2);
    add_slurm_exclusion(submit, hosts, slurm_wishes(words, {}, false));
    submit.append({"--test-only", "--wrap=true"});
    return submit;
  }

  Command requeue(const JobId& job) const override {
    Command command{{"scontrol"}};
    command.add_if_set("--clusters", job.cluster);
    command.append({"requeue", job.id});
    return command;
  }

  Command beside_steps(const Words& hosts) const override {
    const std::string count = std::to_string(hosts.size());
    // Before Slurm 22.05, --overlap shares only the CPUs.
    return {{"srun", "-J", "launch-guard", "-N", count, "-n", count, "-w", fold_host_names(hosts), "--overlap",
             "--mem=0", "--gres=none", "--mpi=none", "--cpu-bind=none", "--no-kill", "--kill-on-bad-exit=0",
             "--export=ALL", "--input=all"},
            {.unset = {"SLURM_MEM_PER_*", "SLURM_GPUS*"}}};
  }

  Command exclude_from_own_job(const Environment& environment, const Words& submit, const Words& hosts) const override {
    const std::string task = value_of(environment, "SLURM_ARRAY_TASK_ID");
    const std::string id =
        task.empty() ? value_of(environment, "SLURM_JOB_ID") : value_of(environment, "SLURM_ARRAY_JOB_ID") + "_" + task;
    return {{"scontrol", "update", "job=" + id,
             "ExcNodeList=" + exclusion_of(hosts, slurm_wishes(submit, environment, false))}};
  }
};

}  // namespace

const NodeFailures& slurm_node_failures() {
  static const SlurmNodeFailures failures;
  return failures;
}

void add_slurm_exclusion(Command& command, const Words& hosts, const Wishes& wishes) {
  if (hosts.empty()) return;
  if (contains(join(wishes.excluded, ","), "/")) {
    throw Error(fmt::format("--exclude cannot be joined with Slurm's list in the file {}", wishes.excluded.front()),
                "name all the nodes in one of them");
  }
  command.add("--exclude=" + exclusion_of(hosts, wishes));
}

}  // namespace launch
