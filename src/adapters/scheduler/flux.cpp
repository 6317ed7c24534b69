#include <fmt/core.h>

#include <algorithm>
#include "adapters/scheduler/batch_scripts.hpp"
#include "adapters/scheduler/scheduler.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

/// Flux takes either spelling of an id's prefix, and prints whichever suits the locale.
std::string ascii_id(std::string_view id) { return replace_all(id, "\xC6\x92", "f"); }

State flux_state(const std::string& status, const std::string& exception) {
  if (status == "COMPLETED") return State::succeeded;
  if (status == "CANCELED") return State::cancelled;
  if (status == "TIMEOUT") return State::time_limit;
  if (status != "FAILED") return status == "RUN" || status == "CLEANUP" ? State::running : State::pending;
  if (exception == "dependency" || exception == "alloc") return State::not_started;
  if (exception == "preempt") return State::preempted;
  return exception == "node-failure" ? State::node_lost : State::failed;
}

/// Refuses what Flux cannot do.
Command flux_with_labels(const Submission& job) {
  const Resources& resources = job.resources;
  if (!job.queue.qos.empty()) refuse_option("Flux", "--qos", "choose a queue with --queue");
  if (!job.array.empty()) refuse_option("Flux", "--array", "use --sweep, or start one job for each index");
  if (!job.cluster.empty()) refuse_option("Flux", "--cluster", "log in to that cluster");
  if (!job.reservation.empty()) refuse_option("Flux", "--reservation", "name its queue with --queue");
  if (!job.excluded.empty()) refuse_option("Flux", "--exclude", "give --scheduler-arg --requires=-host:NAME");
  if (!job.mail.empty()) refuse_option("Flux", "--mail", "leave it out: Flux sends no mail");
  if (resources.memory_mib + resources.memory_per_cpu_mib > 0)
    refuse_option("Flux", resources.memory_per_cpu_mib > 0 ? "--mem-per-cpu" : "--mem",
                  "leave it out: Flux does not schedule memory");
  if (!resources.gpu_type.empty()) refuse_option("Flux", "--gpu-type", "name the nodes' property with --constraint");
  Command command{.argv = {"flux", job.interactive ? "alloc" : "batch"}};
  if (!job.name.empty()) command.add("--job-name=" + job.name);
  if (!job.account.empty()) command.add("--setattr=bank=" + job.account);
  command.add_if_set("-q", job.queue.partition);
  if (job.minutes > 0 && !job.wishes.has_time()) command.add("-t", fmt::format("{}m", job.minutes));
  return command;
}

void add_flux_conditions(Command& command, const Submission& job) {
  if (!job.constraint.empty()) command.add("--requires=" + job.constraint);
  for (const auto& id : job.after) command.add("--dependency=afterok:" + id);
  for (const auto& id : job.after_any) command.add("--dependency=afterany:" + id);
}

class FluxScripts : public BatchScripts {
 public:
  FluxScripts()
      : BatchScripts({.marks = {"# flux:"},
                      .may_be_indented = true,
                      .may_start_late = true,
                      .reply_options = {"--quiet"},
                      .jobless_options = {"--dry-run"},
                      .tags = {"flux:", "FLUX:"}}) {}

  /// Its first letter depends on the locale.
  std::string id_in_file_names(const std::string& id) const override {
    return id.substr(std::min<std::size_t>(1, id.size()));
  }

  ScriptPlan plan(const ScriptSubmission& script) const override {
    Submission asked = script.asked;
    const std::optional<std::string> own_name = last_value(script.directives, {"--job-name"});
    // Flux would name it after the path that it is given.
    if (asked.name.empty() && !own_name) asked.name = script.typed;
    ScriptPlan plan{.submit = flux_with_labels(asked), .name = asked.name.empty() ? own_name.value_or("") : asked.name};
    Command& command = plan.submit;
    add_flux_conditions(command, asked);
    for (const std::string& count : script.counts) {
      if (!count.starts_with("--nodes=")) refuse_option("a script for Flux", count, "change its -n line");
      command.add(count);
    }
    if (!script.logs.output.empty()) command.add("--output=" + fluxs_pattern(script.logs.output, plan.name));
    if (!script.logs.errors.empty()) command.add("--error=" + fluxs_pattern(script.logs.errors, plan.name));
    command.append(asked.extra_args);

    Words options = script.directives;
    append(options, command.argv);
    plan.seconds = flux_scheduler().parse_wishes(options, {}, false).seconds;
    plan.directory = last_value(options, {"--cwd"}).value_or(script.working_directory);
    if (!plan.directory.starts_with('/')) plan.directory.insert(0, script.working_directory + "/");
    plan.logs = {own_log(last_value(options, {"--output"}).value_or("flux-{{id}}.out"), plan.directory),
                 own_log(last_value(options, {"--error"}).value_or(""), plan.directory),
                 contains(options, "output.mode=append")};
    plan.passes_environment = last_value(options, {"--env"}) != "-*" && last_value(options, {"--env-remove"}) != "*";
    command.add(script.path);
    command.append(script.arguments);
    return plan;
  }

 private:
  static std::string fluxs_pattern(const std::string& pattern, const std::string& job_name) {
    constexpr const char* id = "{{id.f58plain}}";
    std::string name = log_name(pattern, {{'x', job_name}, {'A', id}, {'j', id}, {'a', no_task_index}});
    if (name.find(unknown_field) != std::string::npos) refuse_option("a script for Flux", "%N or %u", "use %j or %x");
    return name;
  }

  /// A tag that we cannot fill in matches anything.
  static std::string own_log(const std::string& path, const std::string& directory) {
    static const Environment known = {{"id", "%*%i"}, {"jobid", "%*%i"}, {"id.f58plain", "%j"}, {"name", "%x"}};
    std::string pattern = literal_log_pattern(path);
    for (auto open = pattern.find("{{"); open != std::string::npos; open = pattern.find("{{")) {
      const std::size_t close = std::min(pattern.size(), pattern.find("}}", open));
      const std::string field = value_of(known, pattern.substr(open + 2, close - open - 2));
      pattern.replace(open, close + 2 - open, field.empty() ? "%*" : field);
    }
    return pattern_in(directory, pattern);
  }
};

class Flux : public Scheduler, public AllocationQueries, public NodeAccess {
 public:
  Flux()
      : Scheduler({.name = "flux",
                   .title = "Flux",
                   .usual_starter = "flux",
                   .command = "flux",
                   .config_variables = {"FLUX_URI"},
                   .config_files = {"/run/flux/local"},
                   .job_id_variables = {"FLUX_ENCLOSING_ID"},
                   .is_late_with_verdicts = true}) {}

  /// Inside a job is a Flux instance of its own, whose size only `flux` can tell.
  std::optional<Allocation> allocation(const Environment& environment, std::string_view /*host_file*/) const override {
    if (value_of(environment, "FLUX_URI").empty() || value_of(environment, "FLUX_ENCLOSING_ID").empty())
      return std::nullopt;
    return Allocation{.scheduler = "flux", .id = ascii_id(value_of(environment, "FLUX_ENCLOSING_ID"))};
  }

  const AllocationQueries* allocation_queries() const override { return this; }

  std::optional<Command> hosts_query() const override { return Command{{"flux", "getattr", "hostlist"}}; }

  std::optional<Command> size_query(const Allocation& /*job*/, bool needs_gpus, bool needs_cpus) const override {
    if (!needs_gpus && !needs_cpus) return std::nullopt;
    return Command{{"flux", "resource", "list", "-s", "all", "-n", "-o", "{nnodes} {ncores} {ngpus}"}};
  }

  void parse_size(Allocation& job, std::string_view output) const override {
    const Words counts = split_on_space(output);
    const std::int64_t nodes = counts.size() == 3 ? decimal(counts[0]).value_or(0) : 0;
    if (nodes == 0) return;
    const auto each = [&](int at) {
      return static_cast<int>(std::min<std::int64_t>(decimal(counts[at]).value_or(0) / nodes, limits::ranks_per_node));
    };
    job.cpus.assign(std::max(1, job.nodes), each(1));
    job.threads_per_core = 1;
    job.gpus_per_node = each(2);
  }

  Wishes parse_wishes(const Words& arguments, const Environment& /*environment*/, bool /*interactive*/) const override {
    Wishes wishes;
    for (auto word = arguments.begin(); word != arguments.end(); ++word) {
      if (!word->starts_with("-t") && !word->starts_with("--time-limit")) continue;
      std::string value = word->starts_with("--") ? split_once(*word, '=').second : word->substr(2);
      if (value.empty() && word + 1 != arguments.end()) value = word[1];
      wishes.limit_time(value);
    }
    return wishes;
  }

  bool describes_job(const std::string& variable, bool /*is_inside_job*/) const override {
    // FLUX_URI stays, since --parent starts from it.
    return variable.starts_with("FLUX_JOB_") || variable.starts_with("FLUX_TASK_") || variable == "FLUX_ENCLOSING_ID";
  }

  std::string_view setting_instead_of(const std::string& word) const override {
    if (word.starts_with("--output") || word.starts_with("--error")) return "output";
    if (word.starts_with("--cwd")) return instead::directory;
    if (word.starts_with("--input")) return "input";
    if (word.starts_with("-N") || word.starts_with("--nodes")) return instead::spec;
    return word.starts_with("--cc") || word.starts_with("--bcc") ? "sweep" : "";
  }

  Command submit(const Submission& job) const override {
    const Resources& resources = job.resources;
    Command command = flux_with_labels(job);
    command.add("-N", resources.nodes);
    if (job.extras.contains(Extra::exclusive)) {
      command.add("-x");
    } else {
      // One slot on each node.
      command.add("-n", resources.nodes);
      command.add("-c", std::int64_t{resources.ranks_per_node} * std::max(1, resources.cpus_per_rank));
      command.add_if_set("-g", resources.gpus_per_node);
    }
    add_flux_conditions(command, job);
    if (!job.interactive) command.add("--output=" + run_file(job, scheduler_output_file, command));
    command.append(job.rules.submit_args);
    command.append(job.extra_args);
    if (job.interactive) command.add("bash");
    command.add(job.interactive ? run_file(job, "job.sh", command) : job.run_directory + "/job.sh");
    return command;
  }

  std::optional<JobId> parse_submitted(std::string_view output) const override {
    constexpr std::string_view base58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
    std::optional<JobId> job;
    for (const auto& line : split(output, '\n')) {
      const std::string id = ascii_id(trim(line));
      if (id.size() > 1 && id[0] == 'f' && id.find_first_not_of(base58) == std::string::npos) job = {id};
    }
    return job;
  }

  bool spells_id(const std::string& typed, const std::string& id) const override {
    return ascii_id(typed) == ascii_id(id);
  }

  Command query(const std::vector<JobId>& jobs) const override {
    Command command{
        .argv = {"flux", "jobs", "-n", "-o",
                 "{id}|{status}|{returncode}|{exception.type}|{annotations.sched.reason_pending}|{exception.note}"}};
    for (const auto& job : jobs) command.add(job.id);
    return command;
  }

  std::vector<Command> plainer_queries(const std::vector<JobId>& jobs) const override {
    Command command{.argv = {"flux", "jobs", "-n", "-o", "{id}|{status}|{returncode}||"}};
    for (const auto& job : jobs) command.add(job.id);
    return {command};
  }

  /// Inside a job, FLUX_URI leads to the job's own instance.
  Command addressed(Command command, const Environment& environment) const override {
    if (allocation(environment, "")) command.argv.insert(command.argv.begin() + 1, "--parent");
    return command;
  }

  /// Flux never reuses an id, so its reports need no paths.
  std::optional<JobReports> parse_query(const Reply& reply) const override {
    if (reply.status != 0 && !contains(lower_case(reply.errors), "unknown")) return std::nullopt;
    JobReports reports;
    for (const auto& line : split(reply.output, '\n')) {
      const Words fields = split(line, '|');
      if (fields.size() < 5) continue;
      reports.push_back({.id = ascii_id(fields[0]),
                         .state = flux_state(fields[1], fields[3]),
                         .state_name = fields[1],
                         .reason = fields[4]});
      // A job stays in RUN for a while after the exception that ends it.
      reports.back().is_ending = !fields[3].empty() || fields[1] == "CLEANUP";
      if (fields[1] == "FAILED" && fields[3] != "dependency" && fields.size() > 5) reports.back().reason = fields[5];
      const bool signalled = fields[2].starts_with('-');
      if (const auto code = decimal(fields[2].substr(signalled ? 1 : 0))) {
        reports.back().status = static_cast<int>(signalled ? exit_status::signal_base + (*code & 0x7f) : *code & 0xff);
      }
    }
    return reports;
  }

  const BatchScripts* batch_scripts() const override {
    static const FluxScripts scripts;
    return &scripts;
  }

  const NodeAccess* node_access() const override { return this; }

  std::vector<Command> places_queries(const JobId& job) const override {
    return {{{"flux", "jobs", "-n", "-o", "|{id}|{nodelist}", job.id}}};
  }

  /// -r counts the job's nodes.
  Command reach(const JobId& job, const JobPlace& place, const std::string& host,
                bool /*has_terminal*/) const override {
    const auto rank = std::find(place.hosts.begin(), place.hosts.end(), host) - place.hosts.begin();
    return {{"flux", "exec", "--jobid=" + job.id, "-r", std::to_string(rank)}};
  }

  Command cancel(const JobId& job) const override { return {.argv = {"flux", "cancel", job.id}}; }
};

}  // namespace

const Scheduler& flux_scheduler() {
  static const Flux flux;
  return flux;
}

}  // namespace launch
