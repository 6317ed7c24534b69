#include "launching.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/job/inquiry.hpp"
#include "launch/job/run_directory.hpp"
#include "launch/sys/process.hpp"
#include "log.hpp"
#include "preflight.hpp"
#include "reporting.hpp"
#include "submission.hpp"
#include "verbs.hpp"

namespace launch {
namespace {

/// Turns the runs that the user named into ids that the scheduler can wait for.
void resolve_dependencies(Target& target, const RunIndex& index) {
  Request& request = target.request;
  for (const auto& [setting, runs] : {std::pair{"after", &request.after}, std::pair{"after-any", &request.after_any}}) {
    Words ids;
    for (const auto& run : *runs) {
      Words warnings;
      const auto record = index.try_find(run, warnings);
      const auto refuse = [&, origin = request.origin_of(setting)](const char* why, const char* way_out) {
        throw Error(fmt::format("{}: {} {}", origin, in_quotes(run), why), way_out);
      };
      if (!target.submits()) {
        if (!record) refuse("is neither the id nor the directory of a run", "launch list shows the runs");
        ids.push_back(record->directory);
      } else if (!record) {
        // A job that was not started by us.
        const auto job = target.scheduler->parse_submitted(
            target.machine.scheduler == "lsf" ? "Job <" + run + "> is submitted" : run);
        if (!job) refuse("is neither a job's id nor a run's directory", "give the id that launch --no-wait printed");
        ids.push_back(job->id);
      } else if (record->outcome && (record->outcome->status == 0 || runs == &request.after_any)) {
        continue;  // Met already, and the scheduler may have forgotten it.
      } else if (!record->batch || record->scheduler != target.machine.scheduler || record->job.id.empty()) {
        refuse("is a run that this scheduler cannot wait for", "wait for it first with launch wait");
      } else {
        ids.push_back(record->job.id);
      }
    }
    *runs = std::move(ids);
  }
}

/// With no scheduler to do it, we wait ourselves. Returns the outcome of a run that must not start.
std::optional<Outcome> await_dependencies(const Request& request, const RunIndex& index, sys::SignalQueue& signals) {
  for (const Words* runs : {&request.after, &request.after_any}) {
    for (const auto& run : *runs) {
      Words warnings;
      Audience audience = terminal_audience();
      audience.wants_output = false;
      const Followed before = follow(index, index.find(run, warnings), request.file_wait_seconds, signals, audience);
      if (!before.view.outcome)
        return Outcome{"cancelled", exit_status::signal_base + before.signal, "before it started"};
      if (runs == &request.after && before.view.outcome->status != 0) {
        return Outcome{"not started", exit_status::failed,
                       fmt::format("it depends on {}, which did not succeed", run_name(before.view.record))};
      }
    }
  }
  return std::nullopt;
}

Record record_of(const Target& target, const Layout& layout, const Job& job) {
  const Request& request = target.request;
  Record record = RunIndex::new_record(job.script.run_directory);
  record.name = job_name_of(request);
  record.platform = target.machine.name;
  record.spec = request.spec.text;
  record.program = request.program;
  record.scheduler = target.machine.scheduler;
  record.batch = job.script.batch;
  record.allocation = target.allocation ? target.allocation->id : "";
  if (!record.batch)
    record.job.id = fmt::format("{}-{}",
                                target.allocation  ? "step"
                                : target.submits() ? "interactive"
                                                   : "local",
                                sys::own_pid());
  for (const auto& step : job.script.steps) record.step_values.push_back(step.value);
  record.array = request.array;
  record.attempts = job.script.attempts;
  record.min_poll_seconds = target.machine.rules.min_poll_seconds;
  const Resources& resources = layout.resources;
  const int cpus = resources.whole_nodes ? resources.node_cpus : resources.cpus_per_rank * resources.ranks_per_node;
  record.cores = target.is_here()
                     ? size_of(layout.plan.node.cores) - (request.runtime == Runtime::none ? 0 : layout.plan.idle_cores)
                     : std::int64_t{resources.nodes} * cpus / target.type.threads_per_core;
  return record;
}

void note_other_steps(const RunIndex& index, const Target& target) {
  Words warnings;
  for (const auto& other : index.latest(50, warnings)) {
    if (other.allocation != target.allocation->id || other.outcome || inquire(index, other).outcome) continue;
    const bool waits = target.machine.scheduler != "pbs" && !target.allocation->inside_step &&
                       target.request.starter != Starter::mpirun;
    log::note(fmt::format("{} is using this allocation too; this step {} where they need the same cores",
                          run_name(other), waits ? "waits for it" : "overlaps it"));
    return;
  }
}

/// Makes the run directory and all that is in it. A failure leaves nothing behind.
Record create_run(Job& job, const Target& target, const Layout& layout, const Surroundings& around,
                  const RunIndex& index) {
  return from_origin("the output directory, from " + target.request.origin_of("output-dir"), [&] {
    const std::string directory = create_run_directory(job.script.run_directory);
    Words repeated_notes;
    if (directory != job.script.run_directory) job = compose_job(target, layout, around, directory, repeated_notes);
    try {
      write_job(job);
      Record record = record_of(target, layout, job);
      if (const std::string complaint = index.save(record); !complaint.empty()) log::warning(complaint);
      return record;
    } catch (const Error&) {
      remove_job(job);
      throw;
    }
  });
}

}  // namespace

std::optional<Followed> launch_job(Target& target, const Layout& layout, const Audience& audience) {
  const Request& request = target.request;
  const RunIndex index(target.environment);
  resolve_dependencies(target, index);
  const std::string output = sys::absolute_path(request.output_dir);
  Words notes = target.notes;
  append(notes, layout.notes);
  Words warnings;
  const Surroundings around = look_around(target, layout, output, notes, warnings);
  Job job = compose_job(target, layout, around, proposed_run_directory(output), notes);
  if (around.submission)
    notes.push_back((request.dry_run ? "would ask for " : "asking for ") + describe(*around.submission, target));
  for (const auto& note : notes) log::note(note);
  log::warnings(warnings);
  if (request.dry_run && request.json) {
    PlanView view = view_of(target, layout);
    std::copy_if(notes.begin(), notes.end(), std::back_inserter(view.notes),
                 [&](const auto& note) { return !contains(layout.notes, note); });
    log::result(dry_run_json(name_of(request.runtime), view, job, target.environment));
  } else if (request.dry_run) {
    log::result(pasteable_text(job));
  }
  if (request.dry_run) return std::nullopt;

  if (target.allocation) note_other_steps(index, target);
  sys::SignalQueue signals = hold_signals();
  Record record = create_run(job, target, layout, around, index);
  if (request.verbose) {
    if (around.submission) log::note(shell_text(job.submit));
    for (const auto& step : job.script.steps) log::note(shell_text(step.command));
  }
  if (!record.batch) {
    if (!target.submits() && (record.outcome = await_dependencies(request, index, signals))) {
      index.save(record);
      return Followed{inquire(index, record)};
    }
    // An interactive job's limit is the scheduler's, and starts when its wait is over.
    return Followed{run_attached(job, index, record, target.submits() ? 0 : around.seconds, signals, audience)};
  }
  submit(job, index, record, audience);
  log::note(fmt::format("submitted {}; its files are in {}", run_name(record), record.directory));
  if (!request.no_wait) return follow(index, record, request.file_wait_seconds, signals, audience);
  from_origin(run_name(record) + " is submitted", [&] { log::result(record.job.id + "\n"); });
  return std::nullopt;
}

int run_job(const Invocation& invocation) {
  Configuration config = configure(invocation);
  if (invocation.program.empty())
    throw Error(fmt::format("no program follows SPEC {}", invocation.spec), "name one, as in: launch 2:4 prog.py");
  const bool only_plans = config.request.dry_run;
  Target target = find_target(std::move(config), only_plans);
  const auto followed = launch_job(target, lay_out(target), terminal_audience());
  return followed ? conclude(*followed) : 0;
}

}  // namespace launch
