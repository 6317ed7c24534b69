#include <fmt/core.h>

#include <algorithm>

#include "adapters/scheduler/batch_scripts.hpp"
#include "adapters/scheduler/json_records.hpp"
#include "adapters/scheduler/scheduler.hpp"
#include "base/error.hpp"

namespace launch {
namespace {

void read_ending(Environment& record, JobReport& report) {
  constexpr int signal_base = 256;
  const std::string& text = record["Exit_status"];
  const auto status = decimal(text);
  if (status)
    report.status = static_cast<int>(*status >= signal_base ? exit_status::signal_base + (*status & 0x7f) : *status);
  // PBS's own reasons are negative. Substate 91 is "terminated", by qdel.
  if (text == "-29") {
    report.state = State::time_limit;
  } else if (text == "-27" || text == "-26") {
    report.state = State::out_of_memory;
  } else if (text.starts_with('-')) {
    report.state = State::node_lost;
  } else if (text.empty() && contains(record["depend"], "after") && record["substate"] != "91") {
    report.state = State::not_started;
  } else if (text.empty() || record["substate"] == "91" || status == signal_base + 15) {
    report.state = State::cancelled;
  } else {
    report.state = status == 0 ? State::succeeded : State::failed;
  }
}

Command qstat(const std::vector<JobId>& jobs, bool with_history) {
  Command command{.argv = {"qstat"}};
  // With no id that would be the whole server's history.
  if (with_history && !jobs.empty()) command.add("-x");
  if (!jobs.empty()) command.add("-t");
  command.add("-f");
  for (const auto& job : jobs) command.add(job.id);
  return command;
}

/// qstat copies a job's variables into its JSON byte for byte.
std::string without_variables(const std::string& json) {
  constexpr std::string_view key = "\"Variable_List\":";
  std::string kept;
  std::string_view rest = json;
  for (auto at = rest.find(key); at != std::string_view::npos; at = rest.find(key)) {
    const std::size_t line = rest.rfind('\n', at) + 1;
    const std::string closing = fmt::format("\n{}}}", rest.substr(line, at - line));
    const auto end = rest.find(closing, at);
    if (end == std::string_view::npos) break;
    kept.append(rest.substr(0, at + key.size())).append("null");
    rest.remove_prefix(end + closing.size());
  }
  return kept.append(rest);
}

/// "Job Id: ID", and then "    NAME = VALUE" lines that go on after a tab.
std::vector<Environment> text_records(const std::string& output) {
  std::vector<Environment> records;
  for (const auto& line : split(replace_all(output, "\n\t", ""), '\n')) {
    if (line.starts_with("Job Id:")) records.push_back({{"", std::string(trim(split_once(line, ':').second))}});
    const auto [name, value] = split_once(line, '=');
    if (line.starts_with("    ") && !records.empty()) records.back().try_emplace(std::string(trim(name)), trim(value));
  }
  return records;
}

/// [[HOURS:]MINUTES:]SECONDS, in a form that means the same to us.
std::string walltime_with_unit(const std::string& text) {
  const Words fields = split(text, ':');
  if (fields.size() == 1) return text + "s";
  return fields.size() == 2 ? fmt::format("{}m{}s", fields[0], fields[1]) : text;
}

std::string chunks(const Submission& job) {
  const Resources& resources = job.resources;
  std::string select = fmt::format("select={}", resources.nodes);
  if (!job.constraint.empty()) select += ":" + job.constraint;
  // A site that gives out only whole nodes knows what they have.
  if (job.rules.whole_nodes_only) return select;
  select += fmt::format(":ncpus={}:mpiprocs={}", resources.ranks_per_node * std::max(1, resources.cpus_per_rank),
                        resources.ranks_per_node);
  if (resources.gpus_per_node > 0) select += fmt::format(":ngpus={}", resources.gpus_per_node);
  if (resources.memory_mib > 0) select += fmt::format(":mem={}mb", resources.memory_mib);
  return select;
}

/// Refuses what PBS cannot do.
Command qsub_with_labels(const Submission& job) {
  if (!job.excluded.empty()) refuse_option("PBS", "--exclude", "leave it out, and tell the site of the node");
  if (!job.queue.qos.empty()) refuse_option("PBS", "--qos", "choose a queue with --queue");
  if (!job.cluster.empty())
    refuse_option("PBS", "--cluster", "name its server in the queue, as in --queue workq@server");
  if (!job.resources.gpu_type.empty())
    refuse_option("PBS", "--gpu-type", "name the site's resource, as in --constraint gpu_type=a100");
  std::string name = job.name;
  for (char& c : name) c = is_variable_name(std::string("_") + c) || c == '.' || c == '-' || c == '+' ? c : '_';
  Command command{.argv = {"qsub"}};
  command.add_if_set("-N", name.substr(0, 200));
  command.add_if_set("-A", job.account);
  // A reservation is a queue, which is named by the first part of its id.
  command.add_if_set("-q", job.reservation.empty() ? job.queue.partition : split_once(job.reservation, '.').first);
  if (!job.mail.empty()) command.append({"-M", job.mail, "-m", "ae"});
  return command;
}

void add_walltime(Command& command, const Submission& job) {
  if (job.minutes == 0 || job.wishes.has_time()) return;
  command.add("-l", fmt::format("walltime={:02}:{:02}:00", job.minutes / 60, job.minutes % 60));
}

void add_pbs_conditions(Command& command, const Submission& job) {
  Words conditions;
  if (!job.after.empty()) conditions.push_back("afterok:" + join(job.after, ":"));
  if (!job.after_any.empty()) conditions.push_back("afterany:" + join(job.after_any, ":"));
  if (!conditions.empty()) command.add("-W", "depend=" + join(conditions, ","));
}

/// By default a server keeps no history, so the script runs below a wrapper. That also opens the files of --output and
/// --error, since qsub fills in no id.
class PbsScripts : public BatchScripts {
 public:
  PbsScripts()
      : BatchScripts({.marks = {"#PBS"},
                      .may_be_indented = true,
                      .continues = true,
                      .reply_options = {"-W block=true", "-Wblock=true", "-z"},
                      .jobless_options = {"-I"}}) {}

  bool needs_wrapper() const override { return true; }
  std::string id_in_file_names(const std::string& id) const override { return id.substr(0, id.find_first_of("[.")); }

  ScriptPlan plan(const ScriptSubmission& script) const override {
    const Submission& asked = script.asked;
    const char* way_out = "change the script's -l select line";
    if (!script.counts.empty()) refuse_option("a script for PBS", script.counts.front(), way_out);
    if (!asked.constraint.empty()) refuse_option("a script for PBS", "--constraint", way_out);
    if (asked.resources.memory_mib + asked.resources.memory_per_cpu_mib > 0) {
      refuse_option("a script for PBS", "--mem or --mem-per-cpu", way_out);
    }
    ScriptPlan plan{.submit = qsub_with_labels(asked), .array = asked.array};
    Command& command = plan.submit;
    add_walltime(command, asked);
    add_pbs_conditions(command, asked);
    command.add_if_set("-J", range_for(asked.array));
    if (contains(join(script.directives, " "), ",block=true")) command.add("-W", "block=false");
    command.append(asked.extra_args);

    Words options = script.directives;
    append(options, command.argv);
    plan.name = last_value(options, {"-N"}).value_or(base_name(script.path));
    if (plan.array.empty()) plan.array = array_or_none(last_value(options, {"-J"}).value_or(""));
    plan.seconds = pbs_scheduler().parse_wishes(options, {}, false).seconds;
    plan.passes_environment = contains(options, "-V");
    place_logs(script, options, plan);
    command.add(script.path);
    return plan;
  }

 private:
  /// qsub takes one range, whose end is above its start. The wrapper makes indices of the places in a list.
  static std::string range_for(const TaskArray& array) {
    if (array.count() == 1) return fmt::format("{}-{}:2", array.highest(), array.highest() + 1);
    return (array.ranges.size() > 1 ? TaskArray{{{0, array.count() - 1}}, array.at_once} : array).to_string();
  }

  /// The file that PBS would write for the stream whose flag is -`letter`.
  static std::string own_log(const ScriptSubmission& script, const Words& options, char letter, bool is_array) {
    std::string path = last_value(options, {std::string{'-', letter}}).value_or("");
    if (path.find(':') < path.find('/')) path = split_once(path, ':').second;  // A host's name.
    // -k keeps the file in the home directory, unless it has a d for writing directly.
    const std::string kept = last_value(options, {"-k"}).value_or("");
    const bool is_in_home = kept.find(letter) != std::string::npos && !contains(kept, "d");
    if (is_in_home) path.clear();
    if (!path.empty() && !path.ends_with('/') && script.is_directory(path)) path += "/";
    std::string pattern = replace_all(literal_log_pattern(path), "^array_index^", "%a");
    if (path.empty()) pattern = fmt::format("%x.{}%i{}", letter, is_array ? ".%a" : "");
    if (path.ends_with('/')) pattern += fmt::format("%i{}.%*.{}", is_array ? "[%a]" : "", letter == 'o' ? "OU" : "ER");
    return pattern_in(is_in_home ? value_of(script.environment, "HOME") : script.working_directory, pattern);
  }

  static void place_logs(const ScriptSubmission& script, const Words& options, ScriptPlan& plan) {
    const std::string joined = last_value(options, {"-j"}).value_or("n");
    const bool is_array = !plan.array.empty();
    plan.logs.output = own_log(script, options, joined == "eo" ? 'e' : 'o', is_array);
    if (joined == "n") plan.logs.errors = own_log(script, options, 'e', is_array);
    plan.logs.appends = contains(last_value(options, {"-k"}).value_or(""), "d");
    // PBS would name the files after the places, and so overwrite those of other tasks.
    const bool is_by_place = plan.array.ranges.size() > 1;
    if (script.logs.output.empty() && script.logs.errors.empty() && !is_by_place) return;

    if (!script.logs.output.empty()) {
      plan.logs.output = script.logs.output;
      if (!last_value(options, {"-e"})) plan.logs.errors.clear();
    }
    if (!script.logs.errors.empty()) plan.logs.errors = script.logs.errors;
    plan.logs.appends = false;
    plan.redirected = plan.logs;
    plan.submit.append({"-j", "oe", "-o", script.asked.run_directory + "/" + scheduler_output_file});
  }
};

/// A job cannot requeue itself: qrerun is for operators.
class Pbs : public Scheduler {
 public:
  Pbs()
      : Scheduler({.name = "pbs",
                   .title = "PBS",
                   .usual_starter = "mpirun",
                   .command = "qsub",
                   .config_variables = {"PBS_CONF_FILE", "PBS_SERVER"},
                   .config_files = {"/etc/pbs.conf"},
                   .job_id_variables = {"PBS_ARRAY_ID", "PBS_JOBID"},
                   .task_index_variable = "PBS_ARRAY_INDEX",
                   .host_file_variable = "PBS_NODEFILE",
                   .path_variable = "PBS_O_PATH",
                   .is_late_with_verdicts = true,
                   .threads_variable = "NCPUS",
                   .attach_words = {"pbs_attach", "-j"},
                   .drops_dependents = true}) {}

  std::optional<Allocation> allocation(const Environment& environment, std::string_view host_file) const override {
    Allocation job{.scheduler = "pbs", .id = value_of(environment, "PBS_JOBID")};
    if (job.id.empty()) return std::nullopt;
    // The file has a line per MPI process that was asked for, which says nothing of CPUs.
    if (!trim(host_file).empty())
      job.hosts = parse_hostfile(host_file, value_of(environment, traits.host_file_variable));
    for (auto& host : job.hosts) host.slots = 0;
    job.nodes = size_of(job.hosts);
    return job;
  }

  Wishes parse_wishes(const Words& arguments, const Environment& /*environment*/, bool /*interactive*/) const override {
    Wishes wishes;
    for (const auto& word : arguments) {
      if (const auto at = word.find("walltime="); at != std::string::npos)
        wishes.limit_time(walltime_with_unit(split_once(split_once(word.substr(at), '=').second, ',').first));
      if (contains(word, "place=")) wishes.left_out.insert(Extra::exclusive);
    }
    return wishes;
  }

  bool describes_job(const std::string& variable, bool /*is_inside_job*/) const override {
    static const Words of_a_job = {"PBS_JOB*",     "PBS_ARRAY*",  "PBS_NODEFILE", "NCPUS",
                                   "PALS_APID",    "PALS_APINFO", "PALS_DEPTH",   "PALS_FD",
                                   "PALS_LOCAL_*", "PALS_NODEID", "PALS_RANKID",  "PALS_SPOOL_DIR"};
    return matches_any(of_a_job, variable);
  }

  std::string_view setting_instead_of(const std::string& word) const override {
    if (word.starts_with("-o") || word.starts_with("-e") || word.starts_with("-j")) return "output";
    if (word == "-d" || word == "-w" || word.starts_with("sandbox=")) return instead::directory;
    return word.starts_with("-J") ? "array" : "";
  }

  /// qsub takes one range of at least two.
  bool takes_indices(const TaskArray& array) const override { return array.ranges.size() <= 1 && array.count() != 1; }

  Command submit(const Submission& job) const override {
    TaskArray array = job.array;
    if (!takes_indices(array))
      array = array.count() == 1 ? TaskArray{} : TaskArray{{{0, array.count() - 1}}, array.at_once};
    Command command = qsub_with_labels(job);
    command.add("-l", chunks(job));
    command.add("-l", job.extras.contains(Extra::exclusive) && !job.rules.whole_nodes_only ? "place=scatter:excl"
                                                                                           : "place=scatter");
    add_walltime(command, job);
    if (!job.rules.environment_by_file) command.add("-V");
    add_pbs_conditions(command, job);
    if (job.interactive) {
      command.add("-I");
    } else {
      // PBS insists that an array can be run again.
      command.add("-r", array.empty() ? "n" : "y");
      command.add_if_set("-J", array.to_string());
      command.append({"-j", "oe", "-o", run_file(job, scheduler_output_file, command)});
    }
    command.append(job.rules.submit_args);
    command.append(job.extra_args);
    if (job.interactive) command.append({"--", "/bin/bash"});
    command.add(job.run_directory + "/job.sh");
    return command;
  }

  std::optional<JobId> parse_submitted(std::string_view output) const override {
    std::optional<JobId> job;
    for (const auto& line : split(output, '\n')) {
      const Words words = split_on_space(line);
      if (words.size() == 1 && decimal(replace_all(split_once(words[0], '.').first, "[]", ""))) job = {words[0]};
    }
    return job;
  }

  /// People leave the server's name off.
  bool spells_id(const std::string& typed, const std::string& id) const override {
    return typed == id || typed == split_once(id, '.').first;
  }

  Command query(const std::vector<JobId>& jobs) const override {
    Command command = qstat(jobs, true);
    command.argv.insert(command.argv.end() - size_of(jobs), {"-F", "json"});
    // OpenPBS 23.06 otherwise prints only the first job as JSON.
    if (jobs.size() > 1) command.argv.insert(command.argv.begin() + 1, "-E");
    return command;
  }

  /// A job's variables can make the JSON invalid, and by default a server keeps no history.
  std::vector<Command> plainer_queries(const std::vector<JobId>& jobs) const override {
    return {qstat(jobs, true), qstat(jobs, false)};
  }

  bool is_routine_refusal(const Reply& reply) const override { return contains(reply.errors, "maintain job history"); }

  std::optional<JobReports> parse_query(const Reply& reply) const override {
    if (is_routine_refusal(reply)) return std::nullopt;  // With status 0.
    const bool is_text =
        reply.output.starts_with("Job Id:") || contains(reply.output, "\nJob Id:") || trim(reply.output).empty();
    auto records = is_text ? text_records(reply.output) : json_records(without_variables(reply.output), "Jobs");
    if (reply.status != 0 && (!records || records->empty())) {
      return contains(reply.errors, "Unknown Job Id") || contains(reply.errors, "Job has finished")
                 ? std::optional(JobReports{})
                 : std::nullopt;
    }
    if (!records) return std::nullopt;
    JobReports reports;
    for (auto& record : *records) {
      const std::string& state = record["job_state"];
      const auto [number, rest] = split_once(record[""], '[');
      const auto [index, server] = split_once(rest, ']');
      if (!rest.empty() && index.empty() && records->size() > 1) continue;  // An array as a whole.
      JobReport report{.id = rest.empty() ? number : number + "[]" + server,
                       .tasks = index,
                       .state = contains("QHWTM", state) ? State::pending : State::running,
                       .state_name = state,
                       .expected_start = record["estimated.start_time"],
                       .paths = record["Output_Path"]};
      if (report.state == State::pending) report.reason = record["comment"];
      if (state == "F" || state == "X") read_ending(record, report);
      reports.push_back(std::move(report));
    }
    return reports;
  }

  const BatchScripts* batch_scripts() const override {
    static const PbsScripts scripts;
    return &scripts;
  }

  Command cancel(const JobId& job) const override { return {.argv = {"qdel", job.id}}; }
};

}  // namespace

const Scheduler& pbs_scheduler() {
  static const Pbs pbs;
  return pbs;
}

}  // namespace launch
