#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/hosts.hpp"
#include "model/node.hpp"
#include "model/origin.hpp"

namespace launch {

/// How far a NodeType's description can be trusted.
enum class Knowledge {
  this_machine,  ///< Probed just now, and the ranks run here.
  described,     ///< From a profile: real numbering and locality, checked on the node.
  counted,       ///< The scheduler's counts. Enough to size a request; the binding is made on the node.
  guessed,       ///< Not even the counts are sure, so nothing is refused on their account.
};

struct NodeType {
  std::string name;
  Node node;
  Knowledge knowledge = Knowledge::described;
  IdSet reserved_cpus;  ///< Left to the operating system, even where the scheduler does not withhold them.
  std::string architecture;
  std::string constraint;
  std::string queue;         ///< Its default queue, where that differs from the machine's.
  std::string shared_queue;  ///< Likewise, for part of a node.
  int nodes = 0;             ///< How many there are; 0 where that never matters.
  std::string larger;        ///< The node type that takes a job of more.
  std::string gpu_type;
  bool measured_memory = false;  ///< The memory figures are the hardware's, and not budgets that leave room.
  bool request_gpus = true;      ///< False where the scheduler does not count GPUs.
  int other_gpus = 0;            ///< Of other types than `gpu_type`, and so not in `node`.
  int threads_per_core = 1;      ///< As the scheduler counts CPUs.
};

/// A shorter limit, for jobs of up to that many nodes.
struct TimeLimit {
  int max_nodes = 0;
  int max_minutes = 0;
};

/// A limit of 0 is no limit.
struct Queue {
  std::string name;
  std::string partition;
  std::string qos;
  int min_nodes = 0;
  int max_nodes = 0;
  int min_minutes = 0;
  int max_minutes = 0;
  std::vector<TimeLimit> time_limits;  ///< Ascending.
  std::string larger;                  ///< The queue that takes a job of more than `max_nodes`.
  std::string node_type;               ///< Empty for any.
  bool is_undescribed = false;         ///< Its nodes are of none of the profile's types.
  bool is_shared = false;              ///< It gives out parts of nodes, whatever the site's other queues do.
  int cpus_per_gpu = 0;                ///< Where not 0, a share has exactly these, and at most the memory that follows.
  int memory_mib_per_gpu = 0;
};

/// All of its parts that are not empty must match. Patterns are globs.
struct DetectionRule {
  std::string host;
  std::string not_host;
  std::string domain;
  std::string variable;  ///< NAME=pattern
  std::string file;      ///< A path that must exist, or PATH=pattern for its first line.
};

/// Words for the scheduler that are needed only while a variable is set.
struct ConditionalArgs {
  std::string variable;
  std::string unless;  ///< The beginning of a word by which the user has dealt with it.
  Words args;
};

/// How a site wants jobs submitted.
struct SiteRules {
  bool needs_account = false;
  Words account_flags;        ///< Where they differ from the scheduler's usual one.
  bool queue_is_qos = false;  ///< What a queue name that the profile does not list stands for.
  std::string interactive_queue;
  std::string shared_queue;  ///< For part of a node.
  bool whole_nodes_only = false;
  bool script_on_stdin = false;
  // Where a profile does not say, the scheduler may.
  std::optional<bool> schedules_memory;
  std::optional<bool> gres_only;  ///< Slurm without cons_tres, which has no --gpus-per-node.
  Words submit_args;
  std::vector<ConditionalArgs> conditional_args;
  bool environment_by_file = false;  ///< The scheduler is not to copy the caller's variables.
  Words starter_args;
  Words step_env, step_unset;  ///< For the site's own starter. The first has NAME=VALUE.
  Words read_only_paths;       ///< Directories that compute nodes cannot write.
  int min_poll_seconds = 0;
  int max_array_index = 0;
  int broadcast_nodes = 0;  ///< Above this many nodes, the binary is first copied to each; 0 for never.
};

/// A setting's text as a file or the command line gave it.
struct SettingText {
  std::string name;
  Words values;
  std::string origin;
  bool is_list = false;    ///< Written as an array in a file.
  bool is_switch = false;  ///< Written as true or false.
  Source source = Source::flag;
  std::string spelling;  ///< The flag as it was typed, such as -q.
};

/// A machine, as a profile describes it or a probe found it.
struct Machine {
  std::string name;
  std::string description;
  std::string origin;  ///< The profile's file, or "built in".
  bool retired = false;
  Words sources;
  Words unverified;
  std::vector<DetectionRule> detection;
  std::string scheduler;          ///< Empty where jobs run at once.
  std::string foreign_scheduler;  ///< One that is configured here, and that we cannot drive.
  SiteRules rules;
  std::vector<Queue> queues;
  std::vector<NodeType> node_types;  ///< The default comes first.
  std::vector<SettingText> settings;
  std::string legate_launcher;  ///< Empty for the starter.
  Words legate_env;
};

/// Null for one that the machine does not list. Case counts only between two that it does.
const Queue* find_queue(const Machine& machine, const std::string& name);

/// The job that we are running inside.
struct Allocation {
  std::string scheduler;
  std::string id;
  int nodes = 0;            ///< 0 where the scheduler does not say.
  std::vector<Host> hosts;  ///< Compute nodes, with their CPUs as slots.
  std::vector<int> cpus;    ///< Per node; empty where unknown.
  int cpus_per_task = 0;
  int threads_per_core = 0;          ///< That its steps may use; 0 for all.
  std::optional<int> gpus_per_node;  ///< The fewest; nothing where unknown.
  bool has_loose_gpus = false;       ///< They were asked for by job or by task, which suits no step of another size.
  std::string cluster, partition;
  bool may_list_launch_node = false;  ///< Its first host looks like one, which it is where jsrun is used.
  bool inside_step = false;
  bool may_be_off_its_nodes = false;  ///< We may be on a login or launch node, as salloc's shell is.
};

/// Takes the first host for a launch node, on which no rank runs, if it looks like one.
void drop_launch_node(Allocation& job);

}  // namespace launch
