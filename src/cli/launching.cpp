#include "launching.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/compose/compose.hpp"
#include "launch/inspect/plan.hpp"
#include "launch/runs/dependencies.hpp"
#include "launch/runs/inquiry.hpp"
#include "launch/runs/run_directory.hpp"
#include "launch/sys/process.hpp"
#include "log.hpp"
#include "reporting.hpp"
#include "verbs.hpp"

namespace launch {
namespace {

Record record_of(const Target& target, const Layout& layout, const Job& job) {
  const Request& request = target.request;
  Record record = RunIndex::new_record(job.script.run_directory);
  record.name = job.name;
  record.platform = target.machine.name;
  record.spec = request.spec.text;
  record.program = request.program;
  record.scheduler = target.machine.scheduler;
  record.batch = job.script.batch;
  record.allocation = target.site.allocation ? target.site.allocation->id : "";
  if (!record.batch)
    record.job.id = fmt::format("{}-{}",
                                target.site.allocation ? "step"
                                : target.submits()     ? "interactive"
                                                       : "local",
                                sys::own_pid());
  for (const auto& step : job.script.steps) record.step_values.push_back(step.value);
  record.array = request.asks.array;
  record.attempts = std::max(1, job.script.attempts);
  record.min_poll_seconds = target.machine.rules.min_poll_seconds;
  const Resources& resources = layout.resources;
  const int cpus = resources.whole_nodes ? resources.node_cpus : resources.cpus_per_rank * resources.ranks_per_node;
  record.cores = target.is_here() ? size_of(layout.plan.node.cores) -
                                        (!target.runtime->traits.has_ranks ? 0 : layout.plan.idle_cores)
                                  : std::int64_t{resources.nodes} * cpus / target.type.threads_per_core;
  return record;
}

void note_other_steps(const RunIndex& index, const Target& target) {
  Words warnings;
  for (const auto& other : index.latest(50, warnings)) {
    if (other.allocation != target.site.allocation->id || other.outcome || inquire(index, other).outcome) continue;
    const bool waits =
        target.starter != nullptr && target.starter->traits.queues_steps && !target.site.allocation->inside_step;
    log::note(fmt::format("{} is using this allocation too; this step {} where they need the same cores",
                          run_name(other), waits ? "waits for it" : "overlaps it"));
    return;
  }
}

/// Makes the run directory and all that is in it. A failure leaves nothing behind.
Record create_run(Job& job, const Target& target, const Layout& layout, const Dependencies& dependencies,
                  const RunIndex& index) {
  return from_origin("the output directory, from " + target.request.origin_of("output-dir"), [&] {
    const std::string directory = create_run_directory(job.script.run_directory);
    if (directory != job.script.run_directory)
      job = compose_job(target, layout, directory, dependencies.after, dependencies.after_any);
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

std::optional<Followed> launch_job(const Target& target, const Layout& layout, const RunObserver& observer) {
  const Request& request = target.request;
  const RunIndex index(target.site.environment);
  const bool is_batch = target.submits() && !request.where.interactive;
  const Dependencies dependencies = resolve_dependencies(request, is_batch ? target.scheduler : nullptr, index);
  std::optional<Outcome> blocked = dependencies.blocked;
  Job job = compose_job(target, layout, proposed_run_directory(target.site.output.path), dependencies.after,
                        dependencies.after_any);
  Words notes = target.notes;
  append(notes, layout.notes);
  append(notes, job.notes);
  if (request.output.no_wait && !job.script.batch && request.was_typed("no-wait")) {
    notes.emplace_back("--no-wait has no effect, since nothing is queued");
  }
  if (target.submits() && !blocked)
    notes.push_back((request.output.dry_run ? "would ask for " : "asking for ") + job.request_text);
  for (const auto& note : notes) log::note(note);
  log::warnings(job.warnings);
  if (request.output.dry_run && request.output.json) {
    PlanView view = view_of(target, layout);
    std::copy_if(notes.begin(), notes.end(), std::back_inserter(view.notes),
                 [&](const auto& note) { return !contains(layout.notes, note); });
    log::result(dry_run_json(std::string(target.runtime->traits.name), view, job, target.site.environment));
  } else if (request.output.dry_run) {
    log::result(pasteable_text(job));
  }
  if (request.output.dry_run) return std::nullopt;

  if (target.site.allocation) note_other_steps(index, target);
  sys::SignalQueue signals = hold_signals();
  Record record = create_run(job, target, layout, dependencies, index);
  if (request.output.verbose) {
    if (target.submits()) log::note(shell_text(job.submit));
    for (const auto& step : job.script.steps) log::note(shell_text(step.command));
  }
  if (!record.batch)
    blocked = await_dependencies(dependencies, index, request.output.file_wait_seconds, signals, observer);
  if (blocked) {
    if (std::exchange(record.batch, false)) record.job.id = fmt::format("unsubmitted-{}", sys::own_pid());
    record.outcome = blocked;
    index.save(record);
    // The rest of a chain that is being submitted has to learn of this as it would have from the scheduler.
    if (!request.output.no_wait || !job.script.batch) return Followed{inquire(index, record)};
    log::warning(fmt::format("{} {}", run_name(record), outcome_text(*blocked)));
    log::result(record.job.id + "\n");
    return std::nullopt;
  }
  if (!record.batch) {
    // An interactive job's limit is the scheduler's, and starts when its wait is over.
    return Followed{run_attached(job, index, record, target.submits() ? 0 : job.seconds, signals, observer)};
  }
  submit(job, index, record, observer);
  log::note(fmt::format("submitted {}; its files are in {}", run_name(record), record.directory));
  if (!request.output.no_wait) return follow(index, record, request.output.file_wait_seconds, signals, observer);
  from_origin(run_name(record) + " is submitted", [&] { log::result(record.job.id + "\n"); });
  return std::nullopt;
}

int run_job(const Invocation& invocation) {
  const Configuration config = configure(invocation);
  if (invocation.program.empty())
    throw Error(fmt::format("no program follows SPEC {}", invocation.spec), "name one, as in: launch 2:4 prog.py");
  const Site site = site_for(config);
  const Target target = choose_target(config.request, site);
  const auto followed = launch_job(target, lay_out(target), terminal_observer());
  return followed ? conclude(*followed) : 0;
}

}  // namespace launch
