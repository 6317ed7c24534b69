#include <fmt/core.h>

#include <algorithm>

#include "adapters/scheduler/batch_scripts.hpp"
#include "adapters/scheduler/json_records.hpp"
#include "adapters/scheduler/scheduler.hpp"
#include "base/error.hpp"

namespace launch {
namespace {

State lsf_state(const std::string& name, const std::string& reason) {
  // A script that catches LSF's signal may exit with 0.
  if (name == "DONE" && !reason.starts_with("TERM_")) return State::succeeded;
  if (contains(lower_case(reason), "dependency condition invalid") || reason.starts_with("TERM_ORPHAN"))
    return State::not_started;
  if (contains(Words{"PEND", "PROV", "PSUSP", "WAIT"}, name)) return State::pending;
  if (name != "EXIT" && name != "DONE") return State::running;
  const std::string cause = split_once(reason, ':').first;
  if (cause == "TERM_RUNLIMIT" || cause == "TERM_DEADLINE") return State::time_limit;
  if (cause == "TERM_MEMLIMIT") return State::out_of_memory;
  if (cause == "TERM_PREEMPT") return State::preempted;
  if (cause == "TERM_ZOMBIE" || cause == "TERM_REMOVE_HUNG_JOB") return State::node_lost;
  return contains(cause, "OWNER") || contains(cause, "ADMIN") ? State::cancelled : State::failed;
}

/// JOBID, USER, STAT and more, among them the job's name with any index in brackets.
JobReports parse_bjobs_table(const std::string& output) {
  JobReports reports;
  for (const auto& line : split(output, '\n')) {
    const Words words = split_on_space(line);
    if (words.size() < 3 || !decimal(words[0])) continue;
    const std::string index = split_once(split_once(line, '[').second, ']').first;
    reports.push_back({.id = words[0],
                       .tasks = decimal(index) ? index : "",
                       .state = lsf_state(words[2], ""),
                       .state_name = words[2]});
  }
  return reports;
}

/// [HOURS:]MINUTES[/HOST], in a form that means the same to us.
std::string run_limit_with_unit(const std::string& text) {
  return replace_all(split_once(text, '/').first, ":", "h") + "m";
}

void add_lsf_resources(Command& command, const Submission& job) {
  const Resources& resources = job.resources;
  // IBM's CSM systems, which run jsrun, hand out nodes. Plain LSF hands out slots.
  if (job.rules.whole_nodes_only) {
    if (!job.constraint.empty())
      refuse_option("LSF on whole nodes", "--constraint",
                    "-nnodes and -R exclude each other; choose nodes with --queue");
    command.add("-nnodes", resources.nodes);
    return;
  }
  const int slots = resources.ranks_per_node * std::max(1, resources.cpus_per_rank);
  command.add("-n", std::int64_t{resources.nodes} * slots);
  command.add("-R", fmt::format("span[ptile={}]", slots));
  if (resources.memory_mib > 0) command.add("-R", fmt::format("rusage[mem={}MB/host]", resources.memory_mib));
  if (resources.gpus_per_node > 0 && !job.wishes.gpus) {
    // By default LSF gives the same GPUs to other jobs too.
    std::string gpus = fmt::format("num={}/host:j_exclusive=yes", resources.gpus_per_node);
    if (!resources.gpu_type.empty()) {
      gpus += ":gmodel=" + resources.gpu_type;
    }
    command.add("-gpu", gpus);
  }
  if (job.extras.contains(Extra::exclusive)) command.add("-x");
}

/// Refuses what LSF cannot do.
Command bsub_with_labels(const Submission& job) {
  if (!job.excluded.empty()) refuse_option("LSF", "--exclude", "give --constraint 'hname!=NAME'");
  if (!job.queue.qos.empty()) refuse_option("LSF", "--qos", "choose a queue with --queue");
  Command command{.argv = {"bsub"}};
  if (job.array.empty()) {
    command.add_if_set("-J", job.name);
  } else {
    const auto is_zero = [](const TaskRange& range) { return range.first == 0; };
    if (std::any_of(job.array.ranges.begin(), job.array.ranges.end(), is_zero))
      refuse_option("LSF", "--array with index 0", "count from 1");
    command.add("-J", fmt::format("{}[{}]{}", job.name, job.array.ranges_text(),
                                  job.array.at_once > 0 ? fmt::format("%{}", job.array.at_once) : ""));
  }
  for (const auto& flag : job.rules.account_flags.empty() ? Words{"-P"} : job.rules.account_flags)
    command.add_if_set(flag, job.account);
  command.add_if_set("-q", job.queue.partition);
  command.add_if_set("-clusters", replace_all(job.cluster, ",", " "));
  command.add_if_set("-U", job.reservation);
  if (!job.mail.empty()) command.append({"-u", job.mail, "-N"});
  if (!job.wishes.has_time()) command.add_if_set("-W", job.minutes);
  return command;
}

void add_lsf_conditions(Command& command, const Submission& job) {
  if (!job.constraint.empty()) command.add("-R", fmt::format("select[{}]", job.constraint));
  Words conditions;
  for (const auto& id : job.after) conditions.push_back(fmt::format("done({})", id));
  for (const auto& id : job.after_any) conditions.push_back(fmt::format("ended({})", id));
  // -ti ends a job whose condition can no longer be met.
  if (!conditions.empty()) command.append({"-w", join(conditions, " && "), "-ti"});
}

/// bsub reads directives only from a script on its standard input.
class LsfScripts : public BatchScripts {
 public:
  LsfScripts() : BatchScripts({.marks = {"#BSUB"}, .reply_options = {"-K"}, .jobless_options = {"-I", "-Is", "-Ip"}}) {}

  ScriptPlan plan(const ScriptSubmission& script) const override {
    refuse_what_bsub_lacks(script);
    // One option has both the name and the array.
    const auto [name, range] = split_once(last_value(script.directives, {"-J"}, false).value_or(""), '[');
    Submission asked = script.asked;
    ScriptPlan plan{.name = asked.name.empty() ? name : asked.name, .array = asked.array};
    if (plan.name.empty()) plan.name = base_name(script.path);
    if (plan.array.empty()) plan.array = array_or_none(replace_all(range, "]", ""));
    if (!asked.name.empty() || !asked.array.empty()) {
      asked.name = plan.name;
      asked.array = plan.array;
    }

    Command& command = plan.submit = bsub_with_labels(asked);
    add_lsf_conditions(command, asked);
    // -o appends and -oo overwrites. Only the same flag replaces a directive.
    command.add_if_set(contains(script.directives, "-o") ? "-o" : "-oo", bsubs_pattern(script.logs.output, plan));
    command.add_if_set(contains(script.directives, "-e") ? "-e" : "-eo", bsubs_pattern(script.logs.errors, plan));
    command.append(asked.extra_args);
    command.input_file = script.path;

    Words options = script.directives;
    append(options, command.argv);
    plan.seconds = lsf_scheduler().parse_wishes(options, {}, false).seconds;
    plan.directory = last_value(options, {"-cwd"}, false).value_or(script.working_directory);
    if (!plan.directory.starts_with('/')) plan.directory.insert(0, script.working_directory + "/");
    plan.logs = {own_log(options, {"-o", "-oo"}, ".out", plan), own_log(options, {"-e", "-eo"}, ".err", plan),
                 contains(options, "-o")};
    plan.passes_environment = last_value(options, {"-env"}, false).value_or("all").starts_with("all");
    return plan;
  }

 private:
  static void refuse_what_bsub_lacks(const ScriptSubmission& script) {
    const Submission& asked = script.asked;
    if (!script.arguments.empty()) {
      throw Error(
          fmt::format("LSF gives a script no arguments, so {} would be lost", in_quotes(script.arguments.front())),
          "pass it in a variable; launch's own options go before the script's name");
    }
    if (!script.counts.empty())
      refuse_option("a script for LSF", script.counts.front(), "change its -n or -nnodes line");
    // A -R on the command line would replace all of the script's.
    if (!asked.constraint.empty() || asked.resources.memory_mib + asked.resources.memory_per_cpu_mib > 0) {
      refuse_option("a script for LSF", "--constraint, --mem or --mem-per-cpu", "change its -R line");
    }
  }

  static std::string bsubs_pattern(const std::string& pattern, const ScriptPlan& plan) {
    const bool is_array = !plan.array.empty();
    std::string name = log_name(
        pattern,
        {{'x', plan.name}, {'A', "%J"}, {'j', is_array ? "%J_%I" : "%J"}, {'a', is_array ? "%I" : no_task_index}});
    if (name.find(unknown_field) != std::string::npos) refuse_option("a script for LSF", "%N or %u", "use %j or %x");
    return name;
  }

  static std::string own_log(const Words& options, const Words& flags, const char* ending, const ScriptPlan& plan) {
    std::string path = last_value(options, flags, false).value_or("");
    if (path.ends_with('/')) path += std::string("%J") + ending;
    const std::string pattern = replace_all(literal_log_pattern(path), "%%J", "%A");
    return pattern_in(plan.directory, replace_all(pattern, "%%I", plan.array.empty() ? "0" : "%a"));
  }
};

class Lsf : public Scheduler, public Requeueing {
 public:
  Lsf()
      : Scheduler({.name = "lsf",
                   .title = "LSF",
                   .usual_starter = "mpirun",
                   .command = "bsub",
                   .config_variables = {"LSF_ENVDIR"},
                   .config_files = {"/etc/lsf.conf"},
                   .job_id_variables = {"LSB_JOBID"},
                   .task_index_variable = "LSB_JOBINDEX",
                   .host_file_variable = "LSB_DJOB_HOSTFILE",
                   .cpu_file_variable = "LSB_AFFINITY_HOSTFILE",
                   .is_late_with_verdicts = true,
                   .has_launch_nodes = true}) {}

  const Requeueing* requeueing() const override { return this; }

  Command requeue(const Environment& environment, const std::string& task) const override {
    return {{"brequeue", own_id(environment) + (task.empty() ? "" : "[" + task + "]")}};
  }

  std::optional<Allocation> allocation(const Environment& environment, std::string_view host_file) const override {
    Allocation job{.scheduler = "lsf", .id = value_of(environment, "LSB_JOBID")};
    if (job.id.empty()) return std::nullopt;
    if (const std::string list = value_of(environment, "LSB_MCPU_HOSTS"); !trim(list).empty()) {
      job.hosts = from_origin("LSB_MCPU_HOSTS in the environment", [&] { return parse_host_list(list); });
    } else if (!trim(host_file).empty()) {
      job.hosts = parse_hostfile(host_file, value_of(environment, traits.host_file_variable));
    }
    job.may_list_launch_node = job.hosts.size() > 1 && job.hosts[0].slots <= 1 && job.hosts[1].slots > 1;
    for (const auto& host : job.hosts) job.cpus.push_back(std::max(1, host.slots));
    job.nodes = size_of(job.hosts);
    return job;
  }

  /// A line for each slot, with its host and its CPUs, which may be several.
  void count_cpus(Allocation& job, std::string_view cpu_file) const override {
    std::map<std::string, std::set<std::string>> cpus;
    for (const auto& line : split(cpu_file, '\n')) {
      const Words words = split_on_space(line);
      for (const auto& cpu : words.size() > 1 ? split(words[1], ',') : Words{}) cpus[words[0]].insert(cpu);
    }
    for (int i = 0; i < size_of(job.hosts); ++i) job.cpus[i] = std::max(job.cpus[i], size_of(cpus[job.hosts[i].name]));
  }

  /// A file is named for the cluster. With several of them, which is ours does not show.
  std::string cluster_named_in(std::string_view /*text*/, const Words& file_names) const override {
    Words names = file_names;
    std::erase_if(names, [](const std::string& name) { return !name.starts_with("lsf.cluster."); });
    return names.size() == 1 ? names[0].substr(names[0].rfind('.') + 1) : "";
  }

  Wishes parse_wishes(const Words& arguments, const Environment& environment, bool /*interactive*/) const override {
    Wishes wishes;
    for (const auto& [setting, variable] :
         {std::pair{"queue", "LSB_DEFAULTQUEUE"}, std::pair{"account", "LSB_DEFAULTPROJECT"}}) {
      const Words names = split_on_space(value_of(environment, variable));
      if (names.size() == 1) wishes.settings[setting] = {names[0], variable};
    }
    for (std::size_t i = 1; i < arguments.size(); ++i) {
      if (arguments[i - 1] == "-W") wishes.limit_time(run_limit_with_unit(arguments[i]));
    }
    if (contains(arguments, "-gpu")) wishes.gpus = {Wishes::Gpus::other};
    return wishes;
  }

  bool describes_job(const std::string& variable, bool /*is_inside_job*/) const override {
    if (variable == "LSB_JOB_REPORT_MAIL") return false;
    return variable.starts_with("LSB_JOB") || variable.starts_with("LSB_DJOB") ||
           variable.starts_with("JSM_NAMESPACE") ||
           contains(Words{"LSB_HOSTS", "LSB_MCPU_HOSTS", "LSB_AFFINITY_HOSTFILE", "LSB_BIND_CPU_LIST"}, variable);
  }

  std::string_view setting_instead_of(const std::string& word) const override {
    if (contains(Words{"-o", "-oo", "-e", "-eo"}, word)) return "output";
    if (word == "-w") return "after";
    if (word == "-cwd") return instead::directory;
    if (word == "-i" || word == "-is") return "input";
    if (word == "-n" || word == "-nnodes") return instead::spec;
    if (word == "-J") return "job-name";
    // We read the limit only where it is a word of its own.
    if (word.starts_with("-W") && word.find_first_of(" =0123456789") == 2) return "time";
    return word == "-K" ? "no-wait" : "";
  }

  Command submit(const Submission& job) const override {
    Command command = bsub_with_labels(job);
    add_lsf_resources(command, job);
    add_lsf_conditions(command, job);
    if (job.interactive) {
      command.add("-Is");
    } else {
      command.add(job.requeue ? "-r" : "-rn");
      command.add("-o", run_file(job, scheduler_output_file, command));
    }
    command.append(job.rules.submit_args);
    command.append(job.extra_args);
    if (job.rules.script_on_stdin && !job.interactive) {
      command.input_file = job.run_directory + "/job.sh";
    } else {
      command.append({"bash", run_file(job, "job.sh", command)});
    }
    return command;
  }

  std::optional<JobId> parse_submitted(std::string_view output) const override {
    const auto end = output.find("> is submitted");
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view before = output.substr(0, end);
    return parse_id(before.substr(before.rfind('<') + 1));
  }

  std::optional<JobId> parse_id(std::string_view text) const override {
    return decimal(text) ? std::optional(JobId{std::string(text)}) : std::nullopt;
  }

  Command query(const std::vector<JobId>& jobs) const override {
    Command command{
        .argv = {"bjobs", "-a", "-json", "-o",
                 "jobid jobindex stat exit_code exit_reason pend_reason estimated_start_time output_file sub_cwd"}};
    for (const auto& job : jobs) command.add(job.id);
    return command;
  }

  /// LSF before 10.1 has no JSON.
  std::vector<Command> plainer_queries(const std::vector<JobId>& jobs) const override {
    Command command{.argv = {"bjobs", "-a", "-w"}};
    for (const auto& job : jobs) command.add(job.id);
    return {command};
  }

  std::optional<JobReports> parse_query(const Reply& reply) const override {
    auto records = json_records(reply.output, "RECORDS");
    if (!records && contains(reply.output, "JOBID")) return parse_bjobs_table(reply.output);
    if (!records)
      return contains(reply.errors, "is not found") || contains(reply.errors, "No job found")
                 ? std::optional(JobReports{})
                 : std::nullopt;
    JobReports reports;
    for (auto& record : *records) {
      if (record["STAT"].empty()) continue;
      JobReport report{
          .id = record["JOBID"],
          .tasks = record["JOBINDEX"] == "0" ? "" : record["JOBINDEX"],
          .state_name = record["STAT"],
          .reason = record[contains(Words{"EXIT", "DONE"}, record["STAT"]) ? "EXIT_REASON" : "PEND_REASON"],
          .expected_start = record["ESTIMATED_START_TIME"],
          .paths = record["OUTPUT_FILE"] + record["SUB_CWD"]};
      if (!record["SUB_CWD"].empty()) report.paths += "/";
      report.state = lsf_state(report.state_name, report.reason);
      if (report.state == State::not_started) report.reason.clear();
      if (const auto code = decimal(record["EXIT_CODE"])) report.status = static_cast<int>(*code & 0xff);
      if (report.state == State::succeeded) report.status = 0;
      reports.push_back(std::move(report));
    }
    return reports;
  }

  const BatchScripts* batch_scripts() const override {
    static const LsfScripts scripts;
    return &scripts;
  }

  Command cancel(const JobId& job) const override { return {.argv = {"bkill", job.id}}; }
};

}  // namespace

const Scheduler& lsf_scheduler() {
  static const Lsf lsf;
  return lsf;
}

}  // namespace launch
