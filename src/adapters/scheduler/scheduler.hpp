#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adapters/scheduler/wishes.hpp"
#include "model/cluster.hpp"
#include "model/job_request.hpp"
#include "model/layout.hpp"
#include "model/machine.hpp"
#include "model/state.hpp"

namespace launch {

/// Gets what the scheduler itself says of a batch job. Only the driver writes out.txt.
constexpr const char* scheduler_output_file = "scheduler.txt";

struct Submission {
  std::string name, account, constraint;
  std::string cluster, reservation, mail;
  Queue queue;
  int minutes = 0;  ///< 0 for the site's default.
  Resources resources;
  Extras extras;
  Wishes wishes;
  SiteRules rules;
  Words extra_args;
  bool interactive = false;
  TaskArray array;
  Words after, after_any;
  bool requeue = false;
  bool outlives_nodes = false;  ///< The job is to go on when a node other than its first is lost, if that can be.
  Words excluded;               ///< Hosts.
  std::string run_directory;    ///< Holds job.sh, and gets scheduler_output_file.
};

/// A job as a scheduler knows it. Ids come round again, so `token`, a part of its run directory's path, must match too.
struct JobId {
  std::string id;
  std::string cluster;
  std::string token;
};

/// What a job used. A figure of 0 is unknown.
struct Usage {
  double elapsed_seconds = 0;
  double cpu_seconds = 0;
  std::int64_t peak_memory_kib = 0;  ///< Of the largest process.
};

/// A step of a job that did not end well.
struct FailedStep {
  std::string number;  ///< Empty where the scheduler only knows that there was one.
  std::string command;
  State state = State::failed;
  int status = 0;
};

/// What a scheduler says of a job, or of some tasks of an array.
struct JobReport {
  std::string id;
  std::string tasks;  ///< "7" or "8-15"; empty outside an array.
  State state = State::pending;
  std::string state_name;  ///< The scheduler's own word.
  std::string reason;
  std::string expected_start;
  std::optional<int> status;  ///< The job script's, as a shell reports it.
  std::string paths;          ///< The job's files, in which to look for the token. Empty where not reported.
  Usage usage;
  std::vector<FailedStep> failed_steps;
  std::optional<State> ended_part;  ///< The scheduler ended a later part of a heterogeneous job in this way.
  double run_seconds = 0;           ///< As the queue has it; 0 where unknown.
  bool has_open_step = false;       ///< The accounting has yet to hear that one of its steps has ended.
  bool has_shrunk = false;          ///< It has outlived a node.
  bool is_ending = false;           ///< It still runs, but the scheduler has begun to end it.

  bool is_about(const JobId& job) const { return id == job.id && (paths.empty() || contains(paths, job.token)); }
};

using JobReports = std::vector<JobReport>;

/// What Scheduler::setting_instead_of gives where we have no one setting for a flag.
namespace instead {
constexpr std::string_view spec = "SPEC";
constexpr std::string_view placement = "placement";
constexpr std::string_view directory = "directory";
}  // namespace instead

struct SchedulerTraits {
  std::string_view name;
  std::string_view title;  ///< Its name in a sentence.
  std::string_view usual_starter;

  // It is in use here if its command is on PATH, and one of these variables is set or one of these files exists.
  // Where it has none of those and no sockets, the command is enough.
  std::string_view command;
  Words config_variables;
  Words config_files;
  // Or it may find its configuration by itself. Where one of these exists, `probe` is worth running.
  Words sockets;
  Words probe;
  std::string_view unconfigured_text;  ///< What a probe says that finds none.

  std::string_view array_variable;  ///< Makes an array of any job that is submitted.

  // Inside a job.
  Words job_id_variables;  ///< The first that is set counts.
  std::string_view task_index_variable;
  std::string_view task_id_variable;   ///< Where each task of an array has a job id of its own.
  std::string_view end_time_variable;  ///< Seconds since the epoch.
  std::string_view host_file_variable;
  std::string_view cpu_file_variable;  ///< Names the file for `count_cpus`.
  std::string_view path_variable;      ///< Has the caller's PATH, where a login shell may have reset that.
  bool is_late_with_verdicts =
      false;  ///< It signals a job at its time limit before its queries show that, if they ever do.
  std::string_view threads_variable;  ///< Where not empty, the scheduler overwrites OMP_NUM_THREADS with its value.
  Words variables_against_steps;      ///< Set from the job's request, they conflict with the starter's own options.

  Words attach_words;  ///< With a job's id after them, they make a command that came by ssh a part of that job.
  bool starts_mpirun_daemons = false;            ///< Every mpirun gets its hosts from it, and passes all variables on.
  bool interactive_stays_on_login_node = false;  ///< It runs an interactive job's script where it was asked.
  bool has_launch_nodes =
      false;  ///< Where it hands out only whole nodes, a job's script runs on a node that is none of them.
  bool drops_dependents =
      false;  ///< It deletes a job whose --after has failed, and then never starts those that wait for that one.
  bool has_qos = false;                 ///< Its -q names a quality of service, where that of the others names a queue.
  bool reaches_other_clusters = false;  ///< Its commands can be sent to the cluster that a JobId names.
};

// What only some schedulers have. `Scheduler` has an accessor for each, which gives null where it is missing.

/// A service apart from the queue, which remembers jobs longer and knows more about them.
class Accounting {
 public:
  virtual ~Accounting() = default;

  /// The same question in ever plainer forms.
  virtual std::vector<Command> history(const JobId& job) const = 0;
  virtual std::optional<JobReports> parse_history(const Reply& reply) const = 0;
};

/// A job can put itself back in the queue.
class Requeueing {
 public:
  virtual ~Requeueing() = default;

  /// For use inside the job, or inside its array task `task`.
  virtual Command requeue(const Environment& environment, const std::string& task) const = 0;
};

/// The scheduler describes its cluster, so a site needs no profile.
class ClusterQueries {
 public:
  virtual ~ClusterQueries() = default;

  /// At least one command. The first has to succeed. `cluster` is empty for the one that we are on.
  virtual std::vector<Command> describe_cluster(const std::string& cluster) const = 0;
  virtual Cluster parse_cluster(const Words& outputs) const = 0;

  /// Prints the text of the configuration, where no file has it.
  virtual Command config_query() const = 0;
  /// Whether, by such a text, the site has chosen how its starter joins ranks into an MPI world.
  virtual bool has_default_mpi(std::string_view text) const = 0;
};

/// Ways to find out why a job was refused, and what would be accepted.
class AdmissionQueries {
 public:
  virtual ~AdmissionQueries() = default;

  /// Asks whether it would take the job, and queues nothing.
  virtual Command trial(const Submission& submission) const = 0;

  /// Asks how many CPUs of a node no job gets, which `describe_cluster` does not show...
  virtual Command withheld_cpus_query(const std::string& cluster) const = 0;
  /// ...and reads the most that a node of `partitions`, a comma list, withholds.
  virtual int parse_withheld_cpus(std::string_view output, const std::string& partitions) const = 0;

  /// Asks how much memory a job may have for each CPU...
  virtual Command memory_cap_query(const std::string& cluster) const = 0;
  /// ...and reads the least that one of `partitions` allows; 0 for no such limit.
  virtual std::int64_t parse_memory_cap(std::string_view output, const std::string& partitions) const = 0;
};

/// Facts about the job that we are inside, where its variables do not give them.
class AllocationQueries {
 public:
  virtual ~AllocationQueries() = default;

  /// Prints the job's hosts. Nothing where its variables name them.
  virtual std::optional<Command> hosts_query() const = 0;

  /// Asks for the fewest GPUs or CPUs that the job has on a node, where they are needed and its variables do not say.
  virtual std::optional<Command> size_query(const Allocation& job, bool needs_gpus, bool needs_cpus) const = 0;
  virtual void parse_size(Allocation& job, std::string_view output) const = 0;
};

/// Nodes may have network addresses that differ from their names.
class NodeAddresses {
 public:
  virtual ~NodeAddresses() = default;

  virtual Command addresses_query(const Words& nodes) const = 0;
  /// The address for each name.
  virtual Environment parse_addresses(std::string_view output) const = 0;
};

/// Inside a job: whether the scheduler has begun to end it, and why, where `Scheduler::query` does not show that.
class VerdictQuery {
 public:
  virtual ~VerdictQuery() = default;

  virtual Command verdict_query(const Environment& environment) const = 0;
  /// Nothing where there is no answer.
  virtual std::optional<JobReport> parse_verdict(const Reply& reply, const Environment& environment) const = 0;
};

/// Where a job, or one task of an array, runs.
struct JobPlace {
  std::string task;  ///< Empty outside an array.
  std::string id;    ///< The task's own, where it has one.
  Words hosts;
};

/// Reaching the nodes of a job from outside it.
class NodeAccess {
 public:
  virtual ~NodeAccess() = default;
  /// Commands that print "TASK|ID|HOSTS" for the job or each task. TASK may have the array's id and a _ before it.
  /// The first is for a job that is running; a later one may know of one that has ended.
  virtual std::vector<Command> places_queries(const JobId& job) const = 0;
  /// The words to put before a command, so that it runs on `host` beside the job's own processes.
  virtual Command reach(const JobId& job, const JobPlace& place, const std::string& host, bool has_terminal) const = 0;
};

/// A node, as its scheduler describes it now.
struct NodeState {
  std::string host;
  std::string shape;            ///< The same for nodes that are configured alike.
  std::int64_t down_since = 0;  ///< Seconds since the epoch; 0 for one that is up.
  std::int64_t cpus = 0;        ///< As they are configured, like the next.
  std::int64_t memory_mib = 0;
};

/// A job can outlive a node, and leave nodes out. `submit` takes Submission::outlives_nodes and Submission::excluded.
class NodeFailures {
 public:
  virtual ~NodeFailures() = default;

  /// `cluster` is empty for the one that we are on.
  virtual Command states_query(const std::string& cluster, const Words& hosts) const = 0;
  /// Leaves out the hosts that the cluster does not have.
  virtual std::vector<NodeState> parse_states(std::string_view output) const = 0;
  /// Succeeds if the job of `submit` could start some day without `hosts`. It queues nothing, and needs no file.
  virtual Command trial_without(Command submit, const Words& hosts) const = 0;
  /// For use from anywhere.
  virtual Command requeue(const JobId& job) const = 0;
  /// For use inside a job: the words to put before a command, so that it runs on each of `hosts` and takes nothing
  /// from the job's steps. Each gets our input, and goes on when this node is lost.
  virtual Command beside_steps(const Words& hosts) const = 0;
  /// For use inside a job that has just been requeued. `submit` has the words that submitted it.
  virtual Command exclude_from_own_job(const Environment& environment, const Words& submit,
                                       const Words& hosts) const = 0;
};

class BatchScripts;

/// The commands of one batch system, and the reading of its replies. Nothing here runs anything.
/// A new scheduler defines the pure functions. The others have defaults that suit most.
class Scheduler {
 public:
  explicit Scheduler(SchedulerTraits facts) : traits(std::move(facts)) {}
  virtual ~Scheduler() = default;

  // Recognising it.

  const SchedulerTraits traits;

  /// The cluster that our commands go to: from the text of the config file, or the names in the config directory.
  virtual std::string cluster_named_in(std::string_view /*text*/, const Words& /*file_names*/) const { return {}; }

  // Reading the user's own options for it.

  /// What the user's and the profile's own words and variables ask for.
  Wishes wishes(const JobRequest& request, const SiteRules& rules, const Environment& environment) const;
  virtual Wishes parse_wishes(const Words& arguments, const Environment& environment, bool interactive) const = 0;
  /// Our setting that does what a word of --scheduler-arg would do behind our back; empty for a harmless word.
  virtual std::string_view setting_instead_of(const std::string& word) const = 0;

  // Submitting.

  /// Refuses, by name, what this scheduler cannot do. A unit test checks that no field of `submission` is dropped.
  virtual Command submit(const Submission& submission) const = 0;
  /// The id among whatever else was printed.
  virtual std::optional<JobId> parse_submitted(std::string_view output) const = 0;
  /// Whether a failed `submit` certainly made no job. An interactive one prints no id for `parse_submitted`.
  virtual bool was_refused(const Reply& reply) const { return reply.status != 0 && !is_outage(reply); }
  /// Otherwise it is given an array's positions from 0, and for a single task no array at all.
  virtual bool takes_indices(const TaskArray& /*array*/) const { return true; }
  /// Whether a variable describes a job, such as the one around us, and so must not reach a new one.
  virtual bool describes_job(const std::string& variable, bool is_inside_job) const = 0;

  // Querying and cancelling.

  /// An id as a user types it.
  virtual std::optional<JobId> parse_id(std::string_view text) const { return parse_submitted(text); }
  /// Whether `typed` is a way to write `id`.
  virtual bool spells_id(const std::string& typed, const std::string& id) const { return typed == id; }

  /// One command for all of `jobs`, which are on one cluster. With none, or one without an id, for all the user's jobs.
  virtual Command query(const std::vector<JobId>& jobs) const = 0;
  /// The same question in ever plainer forms, for a site that refuses the first.
  virtual std::vector<Command> plainer_queries(const std::vector<JobId>& /*jobs*/) const { return {}; }
  /// Reads any of those forms. Nothing where the scheduler did not answer. No report on a job where it answered that it
  /// has none.
  virtual std::optional<JobReports> parse_query(const Reply& reply) const = 0;
  /// Whether a refused query is so common that it is not worth a message.
  virtual bool is_routine_refusal(const Reply& /*reply*/) const { return false; }

  virtual Command cancel(const JobId& job) const = 0;
  /// Prints "ID DIRECTORY" for each of the user's jobs that is queued or running. Nothing where the `paths` of the
  /// reports have that directory.
  virtual std::optional<Command> directories_query(const JobId& /*on_cluster_of*/) const { return std::nullopt; }

  /// Whether a command failed because the scheduler could not be reached, and not because it refused.
  bool is_outage(const Reply& reply) const;
  /// Makes a command reach the scheduler that holds jobs, even from inside one.
  virtual Command addressed(Command command, const Environment& /*environment*/) const { return command; }

  // Describing the job that we are inside.

  /// Nothing outside a job. `host_file` holds the file that `host_file_variable` names.
  virtual std::optional<Allocation> allocation(const Environment& environment, std::string_view host_file) const = 0;
  /// `cpu_file` holds the file that `cpu_file_variable` names.
  virtual void count_cpus(Allocation& /*job*/, std::string_view /*cpu_file*/) const {}

  /// Its id, as `submit` printed it.
  std::string own_id(const Environment& environment) const;
  /// The one of `reports` that is about this job or task.
  std::optional<JobReport> own_report(const JobReports& reports, const Environment& environment) const;
  /// Asks whether the scheduler has begun to end it, and why: with `verdicts` if there is one, or else with `query`...
  Command own_verdict_query(const Environment& environment) const;
  /// ...and reads the answer. Nothing where there is none.
  std::optional<JobReport> parse_own_verdict(const Reply& reply, const Environment& environment) const;

  // What only some have.

  virtual const Accounting* accounting() const { return nullptr; }
  virtual const Requeueing* requeueing() const { return nullptr; }
  virtual const ClusterQueries* cluster_queries() const { return nullptr; }
  virtual const AdmissionQueries* admission_queries() const { return nullptr; }
  virtual const AllocationQueries* allocation_queries() const { return nullptr; }
  virtual const NodeAddresses* node_addresses() const { return nullptr; }
  virtual const VerdictQuery* verdicts() const { return nullptr; }
  virtual const BatchScripts* batch_scripts() const { return nullptr; }
  virtual const NodeAccess* node_access() const { return nullptr; }
  virtual const NodeFailures* node_failures() const { return nullptr; }
};

#define LAUNCH_SCHEDULER(function) const Scheduler& function();
#include "adapters/scheduler/schedulers.def"
#undef LAUNCH_SCHEDULER

/// In the order of schedulers.def.
const std::vector<const Scheduler*>& all_schedulers();
Words scheduler_names();
const Scheduler& scheduler_named(std::string_view name);
/// Null for an empty name.
const Scheduler* scheduler_or_none(std::string_view name);

/// The name of a step that launch shell starts. It is none of the job's own.
constexpr const char* shell_step_name = "launch-shell";

/// The paths by which a command names the run's files. LSF and PBS hand them to a shell, and LSF and Flux expand
/// patterns in them that have no escape. So for any but a plain path, `command` is set to run in that directory.
std::string run_file(const Submission& submission, const char* name, Command& command);

}  // namespace launch
