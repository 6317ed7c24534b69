#include "runs/dependencies.hpp"
#include "site/queries.hpp"
#include "site/site.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/snapshot_paths.hpp"
#include "runs/inquiry.hpp"

namespace launch {
namespace {

Outcome blocked_by(const std::string& run) {
  return {State::not_started, exit_status::failed, fmt::format("it depends on {}, which did not succeed", run)};
}

struct Dependency {
  std::string word;  ///< What to wait for; empty where it has ended.
  bool has_failed = false;
  std::string directory;  ///< Of a batch run of ours.
  Words snapshots;        ///< The run's, if it has one.
};

Dependency on_foreign_job(const JobRequest& request, const Scheduler* scheduler, const std::string& run) {
  const std::string whole = split_once(run, '_').first;  // Slurm's name for one task of an array.
  auto job = scheduler->parse_id(whole);
  if (!job)
    throw Error(in_quotes(run) + " is neither a job's id nor a run's directory",
                "give the id that launch --no-wait printed");
  if (scheduler->traits.reaches_other_clusters) job->cluster = request.asks.cluster;
  const auto reports = request.output.dry_run ? std::nullopt : ask_scheduler(*scheduler, {*job}).reports;
  if (reports && reports->empty())
    throw Error("the scheduler knows no job " + in_quotes(run), "if it has ended, leave it out");
  return {whole == run ? job->id : run};
}

Dependency on_run(const JobRequest& request, const Scheduler* scheduler, const RunIndex& index, const std::string& run,
                  const std::optional<Record>& record) {
  const bool scheduler_waits = scheduler != nullptr;
  if (!record && scheduler_waits) return on_foreign_job(request, scheduler, run);
  if (!record)
    throw Error(in_quotes(run) + " is neither the id nor the directory of a run", "launch list shows the runs");
  if (!scheduler_waits) return {record->directory};
  const RunView view =
      request.output.dry_run ? RunView{.record = *record, .outcome = record->outcome} : inquire(index, *record);
  // An outcome that rests on a file that is still late is the scheduler's to judge.
  if (view.outcome && (view.record.outcome || !view.scheduler_state)) return {"", view.outcome->status != 0};
  if (!record->batch || record->scheduler != scheduler->traits.name || view.record.job.id.empty()) {
    throw Error(in_quotes(run) + " is a run that this scheduler cannot wait for", "wait for it first with launch wait");
  }
  // The id would be taken for another job's.
  const std::string& cluster = view.record.job.cluster.empty() ? view.record.submitted_on : view.record.job.cluster;
  const std::string wanted =
      request.asks.cluster.empty() ? cluster_name(*scheduler, false) : lower_case(request.asks.cluster);
  if (scheduler->traits.reaches_other_clusters && !cluster.empty() && !wanted.empty() && cluster != wanted)
    throw Error(fmt::format("{} is on cluster {}, and this job is for {}", in_quotes(run), cluster, wanted),
                "give --cluster " + cluster + ", or wait for it first with launch wait");
  return {view.record.job.id, false, record->directory};
}

/// A script's results are returned by the next launch that needs them, and a script without a snapshot runs none.
void refuse_script_that_would_miss_results(const std::string& run, const std::optional<Record>& record) {
  const bool leaves_results_late = record && !record->snapshot.empty() && !history_of(*record).has_own_account();
  if (!leaves_results_late || !snapshot_holding(sys::real_path(".")).empty()) return;
  throw Error(fmt::format("{} is a batch script with a snapshot, and a script without one would not see what it writes",
                          in_quotes(run)),
              fmt::format("give --snapshot to this one too, or submit it after launch wait {}", shell_word(run)));
}

Dependency dependency_on(const JobRequest& request, const Scheduler* scheduler, const RunIndex& index,
                         const std::string& run, bool has_driver) {
  Words warnings;
  const std::optional<Record> record = index.try_find(run, warnings);
  Dependency dependency = on_run(request, scheduler, index, run, record);
  if (!has_driver && !dependency.word.empty()) refuse_script_that_would_miss_results(run, record);
  if (record && !record->snapshot.empty()) dependency.snapshots = {record->snapshot};
  return dependency;
}

}  // namespace

Dependencies resolve_dependencies(const JobRequest& request, const Scheduler* scheduler, const RunIndex& index,
                                  bool has_driver) {
  Dependencies open;
  for (const bool needs_success : {true, false}) {
    for (const auto& run : needs_success ? request.asks.after : request.asks.after_any) {
      const Dependency dependency = from_origin(request.origin_of(needs_success ? "after" : "after-any"), [&] {
        return dependency_on(request, scheduler, index, run, has_driver);
      });
      append(open.snapshots, dependency.snapshots);
      if (needs_success && dependency.has_failed) open.blocked = blocked_by(run);
      const bool is_ours_to_check =
          has_driver && needs_success && !dependency.directory.empty() && scheduler->traits.drops_dependents;
      if (is_ours_to_check) open.checked.push_back(dependency.directory);
      if (!dependency.word.empty())
        (needs_success && !is_ours_to_check ? open.after : open.after_any).push_back(dependency.word);
    }
  }
  return open;
}

std::optional<Outcome> await_dependencies(const Dependencies& dependencies, const RunIndex& index,
                                          int file_wait_seconds, sys::SignalQueue& signals, RunObserver observer) {
  observer.wants_output = false;
  observer.has_seen_enough = {};
  for (const bool needs_success : {true, false}) {
    for (const auto& run : needs_success ? dependencies.after : dependencies.after_any) {
      Words warnings;
      const Followed before = follow(index, index.find(run, warnings), file_wait_seconds, signals, observer);
      if (!before.view.outcome)
        return Outcome{State::cancelled, exit_status::signal_base + before.signal, "before it started"};
      if (needs_success && before.view.outcome->status != 0) return blocked_by(run_name(before.view.record));
    }
  }
  return std::nullopt;
}

}  // namespace launch
