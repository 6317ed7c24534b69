#include <fmt/core.h>

#include <algorithm>

#include "adapters/scheduler/batch_scripts.hpp"
#include "adapters/scheduler/scheduler.hpp"
#include "adapters/scheduler/slurm_cluster.hpp"
#include "adapters/scheduler/slurm_nodes.hpp"
#include "adapters/scheduler/slurm_options.hpp"
#include "adapters/scheduler/slurm_replies.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

/// sbatch expands % patterns, unless the path has a backslash: then it drops single backslashes instead.
std::string output_pattern(const std::string& path) {
  return contains(path, "\\") ? replace_all(path, "\\", "\\\\") : replace_all(path, "%", "%%");
}

/// Per node: -G counts the whole job, and GPUs per task are hidden from each other, which breaks CUDA IPC.
void add_slurm_gpus(Command& command, const Submission& job) {
  const Resources& resources = job.resources;
  if (resources.gpus_per_node == 0 || job.wishes.gpus) return;
  const std::string gpus =
      fmt::format("{}{}{}", resources.gpu_type, resources.gpu_type.empty() ? "" : ":", resources.gpus_per_node);
  Words all = job.wishes.other_resources;
  all.push_back("gpu:" + gpus);
  // From 26.05, --gpus-per-node beside any --gres is fatal.
  if (job.rules.gres_only == true || all.size() > 1) return command.add("--gres", join(all, ","));
  command.add("--gpus-per-node", gpus);
}

void add_slurm_resources(Command& command, const Submission& job) {
  const Resources& resources = job.resources;
  const bool is_exclusive = job.extras.contains(Extra::exclusive);
  command.add("-N", resources.nodes);
  // On shared nodes Slurm would spread fewer ranks evenly, leaving no node the CPUs for a full set.
  if (!resources.fills_nodes() && is_exclusive) command.add("-n", resources.total_ranks);
  const bool is_one_task =
      resources.cpus_per_rank > 0 && resources.exact_cpus > resources.ranks_per_node * resources.cpus_per_rank;
  command.add("--ntasks-per-node", is_one_task ? 1 : resources.ranks_per_node);
  command.add_if_set("-c", is_one_task ? resources.exact_cpus : resources.cpus_per_rank);
  if (job.wishes.other_resources.empty()) add_slurm_gpus(command, job);
  if (!add_slurm_memory(command, resources) && job.extras.contains(Extra::memory)) {
    command.add("--mem", 0);  // --exclusive brings all the cores, but not all the memory.
  }
  if (is_exclusive) command.add("--exclusive");
  if (resources.overcommit) command.add("--overcommit");
}

class Slurm : public Scheduler,
              public Accounting,
              public Requeueing,
              public ClusterQueries,
              public AdmissionQueries,
              public AllocationQueries,
              public NodeAddresses,
              public NodeAccess,
              public VerdictQuery {
 public:
  Slurm()
      : Scheduler(
            {.name = "slurm",
             .title = "Slurm",
             .usual_starter = "srun",
             .command = "sbatch",
             .config_variables = {"SLURM_CONF", "SLURM_CONF_SERVER"},
             .config_files = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"},
             .sockets = {"/run/munge/munge.socket.2", "/run/slurm/sack.socket"},
             .probe = {"scontrol", "ping"},
             .unconfigured_text = "configuration source",
             .array_variable = "SBATCH_ARRAY_INX",
             .job_id_variables = {"SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID"},
             .task_index_variable = "SLURM_ARRAY_TASK_ID",
             .task_id_variable = "SLURM_JOB_ID",
             // Since 23.02. A slow prolog counts against the limit.
             .end_time_variable = "SLURM_JOB_END_TIME",
             // srun takes these from sbatch. It refuses options that differ, or gives each rank its own GPU mask.
             .variables_against_steps = {"SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_NTASKS_PER_NODE",
                                         "SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET",
                                         "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_CPUS_PER_GPU",
                                         "SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_MEM_BIND*", "SLURM_HINT"},

             .starts_mpirun_daemons = true,
             .interactive_stays_on_login_node = true,
             .has_qos = true,
             .reaches_other_clusters = true}) {}

  const Accounting* accounting() const override { return this; }
  const Requeueing* requeueing() const override { return this; }
  const ClusterQueries* cluster_queries() const override { return this; }
  const AdmissionQueries* admission_queries() const override { return this; }
  const AllocationQueries* allocation_queries() const override { return this; }
  const NodeAddresses* node_addresses() const override { return this; }
  const VerdictQuery* verdicts() const override { return this; }
  const NodeAccess* node_access() const override { return this; }
  const NodeFailures* node_failures() const override { return &slurm_node_failures(); }
  const BatchScripts* batch_scripts() const override { return &slurm_scripts(); }

  std::vector<Command> places_queries(const JobId& job) const override {
    return {about({job}, {"squeue", "-h", "-r", "-t", "all", "-o", "%K|%A|%N", "-j", job.id}),
            about({job}, {"sacct", "-X", "-n", "-P", "-o", "JobID,JobIDRaw,NodeList", "-j", job.id})};
  }

  /// A step that names no size has all that the job has on its node, the GPUs too.
  Command reach(const JobId& job, const JobPlace& place, const std::string& host, bool has_terminal) const override {
    Command command = about({job}, {"srun", "--jobid=" + place.id, "--overlap", "-N1", "-n1", "-w", host, "--mpi=none",
                                    "--export=ALL", "-J", shell_step_name});
    if (has_terminal) command.add("--pty");
    return command;
  }

  Command requeue(const Environment& environment, const std::string& task) const override {
    return {{"scontrol", "requeue", own_id(environment) + (task.empty() ? "" : "_" + task)}};
  }

  /// During a preempted job's grace time its state is still RUNNING, and only PreemptTime tells.
  Command verdict_query(const Environment& environment) const override {
    Command command = query({{value_of(environment, "SLURM_JOB_ID")}});
    command.argv.end()[-2] = "--Format=JobID:|,State:|,Reason:|,PreemptTime:";

    return command;
  }

  std::optional<JobReport> parse_verdict(const Reply& reply, const Environment& environment) const override {
    return parse_slurm_verdict(reply.output, value_of(environment, "SLURM_JOB_ID"));
  }

  std::vector<Command> describe_cluster(const std::string& cluster) const override {
    return {slurm_nodes_query(cluster), slurm_config_query(cluster)};
  }
  Cluster parse_cluster(const Words& outputs) const override {
    return parse_slurm_cluster(outputs.at(0), outputs.at(1));
  }

  Command config_query() const override { return slurm_config_query(""); }

  bool has_default_mpi(std::string_view text) const override {
    return !contains(Words{"", "none", "(null)"}, slurm_setting(text, "MpiDefault"));
  }

  std::string cluster_named_in(std::string_view text, const Words& /*file_names*/) const override {
    return lower_case(slurm_setting(text, "ClusterName"));
  }

  Command withheld_cpus_query(const std::string& cluster) const override { return slurm_node_details_query(cluster); }

  int parse_withheld_cpus(std::string_view output, const std::string& partitions) const override {
    return parse_specialized_cpus(output, split(partitions, ','));
  }

  Command memory_cap_query(const std::string& cluster) const override { return slurm_partition_details_query(cluster); }

  std::int64_t parse_memory_cap(std::string_view output, const std::string& partitions) const override {
    return parse_memory_per_cpu_cap(output, split(partitions, ','));
  }

  Wishes parse_wishes(const Words& arguments, const Environment& environment, bool interactive) const override {
    return slurm_wishes(arguments, environment, interactive);
  }

  std::optional<Allocation> allocation(const Environment& environment, std::string_view /*host_file*/) const override {
    const auto read = [&](const Words& names, auto parse) -> decltype(parse("")) {
      for (const auto& variable : names) {
        const std::string text = value_of(environment, variable);
        if (!text.empty()) return from_origin(variable + " in the environment", [&] { return parse(text); });
      }
      return {};
    };
    const auto count = [](const std::string& text) { return parse_count(text, 0, limits::hosts); };
    Allocation job{.scheduler = "slurm",
                   .id = read({"SLURM_JOB_ID", "SLURM_JOBID"}, [](std::string id) { return id; })};
    if (job.id.empty()) return std::nullopt;
    job.hosts = read({"SLURM_JOB_NODELIST", "SLURM_NODELIST"}, parse_host_list);
    job.cpus = read({"SLURM_JOB_CPUS_PER_NODE"}, parse_repeat_counts);
    // SLURM_NNODES is a step's count, or an MPI daemon's.
    job.nodes = std::max({read({"SLURM_JOB_NUM_NODES"}, count), size_of(job.hosts), size_of(job.cpus)});
    job.cpus_per_task = read({"SLURM_CPUS_PER_TASK"}, count);
    job.gpus_per_node = read({"SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_NODE"}, [](const std::string& text) {
      return std::optional(static_cast<int>(
          std::min<std::int64_t>(decimal(split(text, ':').back()).value_or(0), limits::ranks_per_node)));
    });
    if (const int here = read({"SLURM_CPUS_ON_NODE"}, count); job.cpus.empty() && here > 0)
      job.cpus.assign(std::max(1, job.nodes), here);
    for (std::size_t i = 0; i < job.hosts.size() && i < job.cpus.size(); ++i) job.hosts[i].slots = job.cpus[i];
    for (const char* form : {"SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET", "SLURM_NTASKS_PER_GPU"})
      job.has_loose_gpus = job.has_loose_gpus || environment.contains(form);
    job.has_loose_gpus = job.has_loose_gpus || contains(value_of(environment, "SLURM_TRES_PER_TASK"), "gpu");
    // SLURM_GPUS_ON_NODE is then only the first node's count.
    if (job.has_loose_gpus && job.nodes > 1) job.gpus_per_node.reset();
    job.threads_per_core = read({"SLURM_THREADS_PER_CORE"}, count);
    job.cluster = value_of(environment, "SLURM_CLUSTER_NAME");
    job.partition = value_of(environment, "SLURM_JOB_PARTITION");
    job.inside_step = environment.contains("SLURM_STEP_ID");
    job.may_be_off_its_nodes = !environment.contains("SLURMD_NODENAME");
    return job;
  }

  Command addresses_query(const Words& nodes) const override {
    Command command = slurm_node_details_query("");
    command.add(fold_host_names(nodes));
    return command;
  }

  Environment parse_addresses(std::string_view output) const override { return parse_node_addresses(output); }

  std::optional<Command> hosts_query() const override { return std::nullopt; }

  /// The shell that salloc starts is told nothing of them.
  std::optional<Command> size_query(const Allocation& job, bool needs_gpus, bool /*needs_cpus*/) const override {
    if (job.gpus_per_node || (!needs_gpus && !job.has_loose_gpus)) return std::nullopt;
    return Command{{"scontrol", "--details", "show", "job", job.id}};
  }

  void parse_size(Allocation& job, std::string_view output) const override {
    job.gpus_per_node = parse_job_gpus(output);
  }

  bool describes_job(const std::string& variable, bool is_inside_job) const override {
    // These would change the size, the array, the streams or the reply behind our back.
    static const Words harmful = {"SLURM_JOB*",
                                  "SLURM_STEP*",
                                  "SLURM_ARRAY_*",
                                  "SLURM_NTASKS*",
                                  "SLURM_NPROCS",
                                  "SLURM_NNODES",
                                  "SLURM_NODE*",
                                  "SLURM_TASKS_*",
                                  "SLURM_CPUS_*",
                                  "SLURM_GPUS*",
                                  "SLURM_GRES",
                                  "SLURM_MEM_PER_*",
                                  "SLURM_PROCID",
                                  "SLURM_LOCALID",
                                  "SLURM_STD*",
                                  "SLURM_LABELIO",
                                  "SLURM_PMIX_MAPPING_SERV",
                                  "SLURMD_*",
                                  "SRUN_CPUS_PER_TASK",
                                  "SBATCH_ARRAY_INX",
                                  "SBATCH_ERROR",
                                  "SBATCH_WAIT"};
    static const Words settings = {"SLURM_CONF*",    "SLURM_CLUSTERS", "SLURM_JWT",     "SLURM_TIME_FORMAT",
                                   "SLURM_MPI_TYPE", "SLURM_HINT",     "SLURM_ACCOUNT", "SLURM_DEBUG_FLAGS",
                                   "SLURM_PMIX_*",   "SLURM_NETWORK"};
    return matches_any(harmful, variable) ||
           (is_inside_job && variable.starts_with("SLURM") && !matches_any(settings, variable));
  }

  std::string_view setting_instead_of(const std::string& word) const override {
    return setting_instead_of_slurms(word);
  }

  Command submit(const Submission& job) const override {
    Command command{.argv = {job.interactive ? "salloc" : "sbatch"}};
    if (!job.interactive) command.add("--parsable");
    add_slurm_labels(command, job);
    add_slurm_resources(command, job);
    add_slurm_conditions(command, job);
    if (job.outlives_nodes) command.add("--no-kill");
    if (!job.interactive) {
      command.append({job.requeue ? "--requeue" : "--no-requeue", "--export=ALL", "--open-mode=append"});
      command.add("-o", output_pattern(job.run_directory + "/" + scheduler_output_file));
    }
    command.append(job.rules.submit_args);
    command.append(job.extra_args);
    add_slurm_exclusion(command, job.excluded, job.wishes);
    // A --gres replaces any before it, so ours repeats the user's.
    if (!job.wishes.other_resources.empty()) add_slurm_gpus(command, job);
    if (job.interactive) command.add("bash");
    command.add(job.run_directory + "/job.sh");
    return command;
  }

  /// salloc has no --test-only.
  Command trial(const Submission& job) const override {
    Submission batch = job;
    batch.interactive = false;
    Command command = submit(batch);
    command.argv.insert(command.argv.begin() + 1, "--test-only");
    return command;
  }

  bool was_refused(const Reply& reply) const override {
    return Scheduler::was_refused(reply) && !contains(lower_case(reply.errors), "job allocation ");
  }

  std::optional<JobId> parse_submitted(std::string_view output) const override {
    std::optional<JobId> job;
    for (const auto& line : split(output, '\n')) {
      const auto [id, cluster] = split_once(trim(line), ';');
      const Words words = split_on_space(line);
      if (decimal(id) && words.size() == 1) job = {id, cluster};
      if (line.starts_with("Submitted batch job ") && words.size() > 3 && decimal(words[3])) {
        return JobId{words[3], words.size() > 6 && words[5] == "cluster" ? words[6] : ""};
      }
    }
    return job;
  }

  Command query(const std::vector<JobId>& jobs) const override {
    constexpr const char* format =
        "--Format=ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:/,DerivedEC:/,TimeUsed:/,HetJobID:/,ResizeTime:|,"
        "Reason:|,StartTime:|,Command:";
    // Asking for one job is cheap for the controller, and so is asking for one user's; a list of ids is not.
    return about(jobs, {"squeue", "--noheader", "--all", "--states=all", format,
                        jobs.size() == 1 && !jobs[0].id.empty() ? "--jobs=" + jobs[0].id : "--me"});
  }

  std::optional<Command> directories_query(const JobId& on_cluster_of) const override {
    return about({on_cluster_of}, {"squeue", "-h", "--me", "-t", "PD,CF,R,S", "-o", "%F %Z"});
  }

  /// Sites replace squeue with programs of their own, and Slurm before 20.02 has no --me.
  std::vector<Command> plainer_queries(const std::vector<JobId>& jobs) const override {
    Words ids;
    for (const auto& job : jobs) ids.push_back(job.id);
    const Words which = join(ids, "").empty() ? Words{} : Words{"-j", join(ids, ",")};
    std::vector<Command> queries = {about(jobs, {"squeue", "-h", "-t", "all", "-o", "%F|%K|%T|%o"}),
                                    about(jobs, {"squeue"})};
    for (auto& command : queries) command.append(which);
    queries.push_back(about(jobs, {"squeue"}));
    return queries;
  }

  std::optional<JobReports> parse_query(const Reply& reply) const override {
    if (reply.status == 0) return parse_squeue(reply.output);
    return contains(reply.errors, "Invalid job id") ? std::optional(JobReports{}) : std::nullopt;
  }

  /// SubmitLine came with Slurm 21.08.
  std::vector<Command> history(const JobId& job) const override {
    std::vector<Command> queries;
    for (const char* more : {",ElapsedRaw,TotalCPU,MaxRSS,SubmitLine", ""}) {
      queries.push_back(about({job}, {"sacct", "--noheader", "--parsable2", "--units=K", "--jobs=" + job.id,
                                      fmt::format("--format=JobID,State,ExitCode{}", more)}));
    }
    return queries;
  }

  std::optional<JobReports> parse_history(const Reply& reply) const override {
    if (reply.status == 0) return parse_sacct(reply.output);
    const bool has_none = reply.status == exit_status::not_found || contains(reply.errors, "storage is disabled");
    return has_none ? std::optional(JobReports{}) : std::nullopt;
  }

  Command cancel(const JobId& job) const override { return about({job}, {"scancel", job.id}); }

 private:
  /// On the jobs' cluster, and without the user's variables that would filter or reformat.
  static Command about(const std::vector<JobId>& jobs, Words argv) {
    if (!jobs.empty() && !jobs[0].cluster.empty()) argv.insert(argv.begin() + 1, "--clusters=" + jobs[0].cluster);
    return {std::move(argv),
            {{{"SLURM_BITSTR_LEN", "0"}}, {"SQUEUE_*", "SACCT_*", "SCANCEL_*", "SLURM_TIME_FORMAT", "SLURM_CLUSTERS"}}};
  }
};

}  // namespace

const Scheduler& slurm_scheduler() {
  static const Slurm slurm;
  return slurm;
}

}  // namespace launch
