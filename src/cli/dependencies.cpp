#include "dependencies.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/runs/inquiry.hpp"
#include "reporting.hpp"

namespace launch {
namespace {

Outcome blocked_by(const std::string& run) {
  return {State::not_started, exit_status::failed, fmt::format("it depends on {}, which did not succeed", run)};
}

struct Dependency {
  std::string word;  ///< What to wait for; empty where it has ended.
  bool has_failed = false;
};

Dependency on_foreign_job(const Target& target, const std::string& run) {
  const std::string whole = split_once(run, '_').first;  // Slurm's name for one task of an array.
  const auto job = target.scheduler->parse_id(whole);
  if (!job)
    throw Error(in_quotes(run) + " is neither a job's id nor a run's directory",
                "give the id that launch --no-wait printed");
  const auto reports = target.request.output.dry_run ? std::nullopt : ask_scheduler(*target.scheduler, {*job});
  if (reports && reports->empty())
    throw Error("the scheduler knows no job " + in_quotes(run), "if it has ended, leave it out");
  return {whole == run ? job->id : run};
}

Dependency on_run(const Target& target, const RunIndex& index, const std::string& run) {
  Words warnings;
  const auto record = index.try_find(run, warnings);
  const bool scheduler_waits = target.submits() && !target.request.where.interactive;
  if (!record && scheduler_waits) return on_foreign_job(target, run);
  if (!record)
    throw Error(in_quotes(run) + " is neither the id nor the directory of a run", "launch list shows the runs");
  if (!scheduler_waits) return {record->directory};
  const RunView view =
      target.request.output.dry_run ? RunView{.record = *record, .outcome = record->outcome} : inquire(index, *record);
  // An outcome that rests on a file that is still late is the scheduler's to judge.
  if (view.outcome && (view.record.outcome || !view.scheduler_state)) return {"", view.outcome->status != 0};
  if (!record->batch || record->scheduler != target.machine.scheduler || view.record.job.id.empty()) {
    throw Error(in_quotes(run) + " is a run that this scheduler cannot wait for", "wait for it first with launch wait");
  }
  return {view.record.job.id};
}

}  // namespace

std::optional<Outcome> resolve_dependencies(Target& target, const RunIndex& index) {
  Request& request = target.request;
  std::optional<Outcome> blocked;
  for (Words* runs : {&request.asks.after, &request.asks.after_any}) {
    const bool needs_success = runs == &request.asks.after;
    Words open;
    for (const auto& run : *runs) {
      const Dependency dependency = from_origin(request.origin_of(needs_success ? "after" : "after-any"),
                                                [&] { return on_run(target, index, run); });
      if (needs_success && dependency.has_failed) blocked = blocked_by(run);
      if (!dependency.word.empty()) open.push_back(dependency.word);
    }
    *runs = std::move(open);
  }
  return blocked;
}

std::optional<Outcome> await_dependencies(const Request& request, const RunIndex& index, sys::SignalQueue& signals) {
  for (const Words* runs : {&request.asks.after, &request.asks.after_any}) {
    for (const auto& run : *runs) {
      Words warnings;
      RunObserver observer = terminal_observer();
      observer.wants_output = false;
      const Followed before =
          follow(index, index.find(run, warnings), request.output.file_wait_seconds, signals, observer);
      if (!before.view.outcome)
        return Outcome{State::cancelled, exit_status::signal_base + before.signal, "before it started"};
      if (runs == &request.asks.after && before.view.outcome->status != 0)
        return blocked_by(run_name(before.view.record));
    }
  }
  return std::nullopt;
}

}  // namespace launch
