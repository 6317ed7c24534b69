#include "work/script/script_job.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "compose/named_logs.hpp"
#include "compose/scheduler_args.hpp"
#include "model/snapshot_paths.hpp"
#include "snapshot/snapshot.hpp"
#include "sys/files.hpp"
#include "work/script/script_files.hpp"
#include "work/script/script_workspace.hpp"
#include "work/script/script_wrapper.hpp"

namespace launch {

namespace {

Queue queue_for_script(const JobRequest::Asks& asks, const Machine& machine) {
  Queue queue;
  (machine.rules.queue_is_qos ? queue.qos : queue.partition) = asks.queue;
  if (const Queue* known = asks.queue.empty() ? nullptr : find_queue(machine, asks.queue)) queue = *known;
  if (!asks.qos.empty()) queue.qos = asks.qos;
  return queue;
}

Submission asked_of(const JobRequest::Asks& asks, const Machine& machine, const Booking& booking) {
  Submission asked{.name = asks.job_name,
                   .account = asks.account,
                   .constraint = asks.constraint,
                   .cluster = asks.cluster,
                   .reservation = asks.reservation,
                   .mail = asks.mail,
                   .queue = queue_for_script(asks, machine),
                   .minutes = asks.minutes,
                   .rules = {.account_flags = machine.rules.account_flags},
                   .extra_args = asks.scheduler_args,
                   .array = asks.array,
                   .after = booking.after,
                   .after_any = booking.after_any,
                   .run_directory = booking.run_directory};
  asked.resources.memory_mib = asks.memory_mib;
  asked.resources.memory_per_cpu_mib = asks.memory_per_cpu_mib;
  return asked;
}

void check_words_for_scheduler(const JobRequest& job, const Scheduler& scheduler) {
  refuse_stray_scheduler_args(job, scheduler);
  const DirectiveSyntax& syntax = scheduler.batch_scripts()->syntax;
  const std::string words = " " + join(job.asks.scheduler_args, " ") + " ";
  for (const Words* options : {&syntax.reply_options, &syntax.jobless_options}) {
    for (const std::string& option : *options) {
      if (!contains(words, " " + option + " ")) continue;
      throw Error(fmt::format("{}: with {}, launch could not follow the job", job.origin_of("scheduler-arg"), option),
                  "leave it out; launch waits unless you give --no-wait");
    }
  }
}

/// The scheduler opens these files before anything of the job runs.
void check_script_logs(const JobRequest& job, const NamedLogs& logs, const ScriptPlan& plan) {
  named_logs_of(job, !plan.array.empty(), "");
  for (const auto& [setting, pattern] : {std::pair{"output", logs.output}, {"error", logs.errors}}) {
    if (log_letters(pattern.substr(0, pattern.rfind('/'))).find_first_not_of("xu") == std::string::npos) continue;
    throw Error(fmt::format("{}: the directory of {} must be made before the script's job has an id",
                            job.origin_of(setting), in_quotes(pattern)),
                "put only %x or %u in the directory's name");
  }
}

/// A queued job runs its own copy, where there can be one.
std::string binary_for_nodes(const Site& site, const Booking& booking, Composition& made) {
  if (!site.node_binary.path.empty()) return site.node_binary.path;
  if (!site.output.allows_programs) return site.own_binary;
  made.binary_copy = site.output.binary_copy.empty() ? booking.run_directory + "/launch" : site.output.binary_copy;
  return made.binary_copy;
}

/// Records are JSON, which cannot hold every byte, and schedulers garble some.
std::string token_of_path(const std::string& path) {
  const auto odd = std::find_if(path.rbegin(), path.rend(), [](char c) { return c < ' ' || c > '~'; });
  return {odd.base(), path.end()};
}

}  // namespace

ScriptJob compose_script(const ScriptOptions& options, const ScriptFile& file, const Site& site,
                         const Booking& booking) {
  const JobRequest& job = options.job;
  const std::string& typed = job.program.front();
  const Scheduler* scheduler = scheduler_or_none(site.machine.scheduler);
  ScriptText script = read_script(file.bytes, typed, scheduler);
  const BatchScripts& scripts = *scheduler->batch_scripts();
  check_words_for_scheduler(job, *scheduler);

  Composition made;
  const std::string snapshot = snapshot_holding(site.working_directory);
  const bool opens_workspace = !snapshot.empty() && !has_filled_workspace(snapshot) && !job.output.dry_run;
  if (opens_workspace) {
    const AwaitedRuns awaited{job.waits_for_others(), booking.snapshots};
    script.text = with_opening_line(script, binary_for_nodes(site, booking, made), file.path, site, awaited);
  }

  const auto keep = [&](const char* directory, const std::string& text) {
    const std::string name = fmt::format("{}/{}", directory, base_name(typed));
    made.files[name] = text;
    return booking.run_directory + "/" + name;
  };
  const std::string copy = keep(script_file::copy, file.bytes);
  std::string runnable = file.has_them && !scripts.needs_wrapper() ? file.path : copy;
  if (script.text != file.bytes) runnable = keep(script_file::submitted, script.text);
  // A script may ask its scheduler where it lies.
  const bool is_in_workspace = snapshot_holding(sys::real_path(sys::parent_of(file.path))) == snapshot;
  if (opens_workspace && !scripts.needs_wrapper() && is_in_workspace) runnable = file.path;
  const ScriptSubmission submission{.asked = asked_of(job.asks, site.machine, booking),
                                    .logs = named_logs_of(job, false, site.working_directory),
                                    .counts = options.counts,
                                    .typed = typed,
                                    .path = scripts.needs_wrapper() ? keep(script_file::wrapper, "") : runnable,
                                    .arguments = {job.program.begin() + 1, job.program.end()},
                                    .directives = script.directives,
                                    .borrowed = script.borrowed,
                                    .environment = job_environment(job, site.environment),
                                    .working_directory = site.working_directory,
                                    .is_directory = sys::is_directory};
  const ScriptPlan plan = scripts.plan(submission);
  check_script_logs(job, submission.logs, plan);
  if (!job.around.env.empty() && !plan.passes_environment) {
    throw Error(fmt::format("{}: {} does not take its caller's variables", job.origin_of("env"), typed),
                "set the variable in the script, or pass it with --scheduler-arg");
  }
  if (scripts.needs_wrapper())
    keep(script_file::wrapper, script_wrapper(script, runnable, submission, plan, *scheduler));

  made.job = {.run_directory = booking.run_directory,
              .working_directory = site.working_directory,
              .work = job.work,
              .mode = JobMode::batch,
              .scheduler = site.machine.scheduler,
              .logs = submission.logs,
              .name = plan.name};
  made.submit = scheduler->addressed(plan.submit, site.environment);
  made.submit.env.set = job.around.env;
  made.token = scripts.reports_path() ? token_of_path(submission.path) : "";
  made.is_self_contained = submission.path == file.path && !opens_workspace;
  made.array = plan.array;
  made.name = plan.name;
  made.minutes = (plan.seconds + 59) / 60;
  made.cluster = site.cluster_name;
  if (scheduler->traits.reaches_other_clusters) made.other_cluster = job.asks.cluster;
  Words given = script.directives;
  append(given, job.asks.scheduler_args);
  return {std::move(made), plan, given, opens_workspace, runnable == file.path && opens_workspace ? script.text : ""};
}

}  // namespace launch
