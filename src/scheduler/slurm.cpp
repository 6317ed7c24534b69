#include <fmt/core.h>

#include <algorithm>

#include "launch/base/error.hpp"
#include "launch/base/limits.hpp"
#include "launch/base/units.hpp"
#include "launch/scheduler/scheduler.hpp"
#include "launch/scheduler/slurm_cluster.hpp"
#include "slurm_replies.hpp"

namespace launch {
namespace {

/// sbatch expands % patterns, unless the path has a backslash: then it drops single backslashes instead.
std::string output_pattern(const std::string& path) {
  return contains(path, "\\") ? replace_all(path, "\\", "\\\\") : replace_all(path, "%", "%%");
}

void add_slurm_resources(Command& command, const Resources& resources, const SiteRules& rules) {
  command.add("-N", resources.nodes);
  // On shared nodes Slurm would spread fewer ranks evenly, leaving no node the CPUs for a full set.
  if (!resources.fills_nodes() && resources.whole_nodes) command.add("-n", resources.total_ranks);
  command.add("--ntasks-per-node", resources.ranks_per_node);
  command.add_if_set("-c", resources.cpus_per_rank);
  // Per node: -G counts the whole job, and GPUs per task are hidden from each other, which breaks CUDA IPC.
  if (resources.gpus_per_node > 0) {
    const std::string gpus =
        fmt::format("{}{}{}", resources.gpu_type, resources.gpu_type.empty() ? "" : ":", resources.gpus_per_node);
    command.add(rules.gres_only ? "--gres" : "--gpus-per-node", (rules.gres_only ? "gpu:" : "") + gpus);
  }
  if (resources.memory_mib > 0) {
    command.add("--mem", fmt::format("{}M", resources.memory_mib));
  } else if (resources.whole_nodes && rules.schedules_memory) {
    command.add("--mem", 0);  // --exclusive brings all the cores, but not all the memory.
  }
  if (resources.whole_nodes) command.add("--exclusive");
  if (resources.overcommit) command.add("--overcommit");
}

class Slurm : public Scheduler {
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
             .job_id_variables = {"SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID"},
             .task_index_variable = "SLURM_ARRAY_TASK_ID",
             // Since 23.02. A slow prolog counts against the limit.
             .end_time_variable = "SLURM_JOB_END_TIME",
             // Since 23.11 srun takes these from sbatch, and refuses or warns where its own options differ.
             .variables_against_steps = {"SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_NTASKS_PER_NODE"},

             .carries_mpirun_environment = true,
             .interactive_stays_on_login_node = true,
             .reaches_other_clusters = true}) {}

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

  std::vector<Command> cluster_queries() const override { return {slurm_nodes_query(""), slurm_config_query("")}; }
  Cluster parse_cluster(const Words& outputs) const override {
    return parse_slurm_cluster(outputs.at(0), outputs.at(1));
  }

  std::optional<Command> config_query() const override { return slurm_config_query(""); }

  std::string cluster_named_in(std::string_view text, const Words& /*file_names*/) const override {
    return lower_case(slurm_setting(text, "ClusterName"));
  }

  SchedulerDefaults defaults(const Environment& environment, bool interactive) const override {
    const std::string prefix = interactive ? "SALLOC_" : "SBATCH_";
    return {value_of(environment, prefix + "ACCOUNT"), value_of(environment, prefix + "PARTITION")};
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
    job.partition = value_of(environment, "SLURM_JOB_PARTITION");
    job.inside_step = environment.contains("SLURM_STEP_ID");
    job.may_be_off_its_nodes = !environment.contains("SLURMD_NODENAME");
    return job;
  }

  /// The shell that salloc starts is told nothing of them.
  std::optional<Command> gpus_query(const Allocation& job) const override {
    return Command{{"scontrol", "--details", "show", "job", job.id}};
  }
  std::optional<int> parse_gpus(std::string_view output) const override { return parse_job_gpus(output); }

  bool describes_job(const std::string& variable) const override {
    static const Words settings = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS",
                                   "SLURM_JWT",  "SLURM_TIME_FORMAT", "SLURM_MPI_TYPE",
                                   "SLURM_HINT", "SLURM_ACCOUNT",     "SLURM_DEBUG_FLAGS"};
    return (variable.starts_with("SLURM") && !contains(settings, variable)) || variable == "SRUN_CPUS_PER_TASK" ||
           // These would change the array, the output or the reply behind our back.
           contains(Words{"SBATCH_ARRAY_INX", "SBATCH_ERROR", "SBATCH_WAIT"}, variable);
  }

  std::string_view setting_instead_of(const std::string& word) const override {
    // Short options without a value may be bundled before one that has one.
    const auto letter_at = std::min(word.size(), word.find_first_not_of("vHOks", 1));
    const std::string flag =
        word.starts_with("--") ? split_once(word, '=').first : word.substr(0, 1) + word.substr(letter_at, 1);
    // sbatch takes any unambiguous beginning of a long option.
    const auto is = [&](const char* letter, std::string_view whole) {
      return flag == letter || (flag.size() > 3 && whole.starts_with(flag));
    };
    if (is("-a", "--array")) return "array";
    if (is("-o", "--output") || is("-e", "--error") || is("--op", "--open-mode")) return "output-dir";
    if (flag == "--requeue" || flag == "--no-requeue") return "requeue";
    if (is("-d", "--dependency")) return "after";
    if (is("-t", "--time")) return "time";
    if (flag == "--wait" || flag == "-W" || flag == "--quiet" || flag == "-Q") return "no-wait";
    return {};
  }

  Command submit(const Submission& job) const override {
    Command command{.argv = {job.interactive ? "salloc" : "sbatch"}};
    if (!job.interactive) command.add("--parsable");
    command.add("-J", job.name);
    command.add_if_set("-A", job.account);
    command.add_if_set("-p", job.queue.partition);
    command.add_if_set("-q", job.queue.qos);
    command.add("-t", job.minutes);
    add_slurm_resources(command, job.resources, job.rules);
    command.add_if_set("-C", job.constraint);
    Words conditions;
    if (!job.after.empty()) conditions.push_back("afterok:" + join(job.after, ":"));
    if (!job.after_any.empty()) conditions.push_back("afterany:" + join(job.after_any, ":"));
    command.add_if_set("--dependency", join(conditions, ","));
    if (!job.interactive) {
      if (!conditions.empty()) command.add("--kill-on-invalid-dep=yes");
      command.add_if_set("--array", job.array.to_string());
      command.append({job.requeue ? "--requeue" : "--no-requeue", "--export=ALL", "--open-mode=append"});
      command.add("-o", output_pattern(job.run_directory + "/" + scheduler_output_file));
    }
    command.append(job.rules.submit_args);
    command.append(job.extra_args);
    if (job.interactive) command.add("bash");
    command.add(job.run_directory + "/job.sh");
    return command;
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
    // Asking for one job is cheap for the controller, and so is asking for one user's; a list of ids is not.
    return about(jobs, {"squeue", "--noheader", "--all", "--states=all",
                        "--Format=ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,Reason:|,StartTime:|,Command:",
                        jobs.size() == 1 ? "--jobs=" + jobs[0].id : "--me"});
  }

  /// Sites replace squeue with programs of their own, and Slurm before 20.02 has no --me.
  std::vector<Command> plainer_queries(const std::vector<JobId>& jobs) const override {
    Words ids;
    for (const auto& job : jobs) ids.push_back(job.id);
    const Words which = jobs.empty() ? Words{} : Words{"-j", join(ids, ",")};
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
