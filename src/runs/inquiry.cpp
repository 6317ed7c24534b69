#include "runs/inquiry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "drive/nodes/orphan_guard.hpp"
#include "drive/step_files.hpp"
#include "model/snapshot_paths.hpp"
#include "runs/history.hpp"
#include "runs/whole_run.hpp"
#include "site/node_memory.hpp"
#include "site/node_queries.hpp"
#include "site/queries.hpp"
#include "site/site.hpp"
#include "snapshot/return_results.hpp"
#include "snapshot/snapshot.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/process_facts.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

JobReports about(const JobId& job, const JobReports& reports) {
  JobReports own;
  std::copy_if(reports.begin(), reports.end(), std::back_inserter(own),
               [&](const JobReport& report) { return report.is_about(job); });
  return own;
}

bool is_here(const ProcessId& owner) { return owner.host == sys::host_name(); }

/// Of a process on another host we cannot tell, and take it to be alive.
bool may_be_alive(const ProcessId& owner) {
  return !is_here(owner) ||
         (owner.boot == sys::boot_id() && owner.start_ticks != 0 && sys::start_ticks(owner.pid) == owner.start_ticks);
}

bool is_being_submitted(const Record& record) {
  return record.job.id.empty() && may_be_alive(record.owner) &&
         (is_here(record.owner) || sys::now_seconds() < record.created + 2 * std::int64_t{submit_patience_seconds});
}

std::string silence_of(const Record& record, const std::string& complaint) {
  return "the scheduler does not answer" + (record.submitted_on.empty() ? "" : " for cluster " + record.submitted_on) +
         (complaint.empty() ? "" : ": " + complaint);
}

RunView stored_view(Record record) {
  RunView view{.state = record.outcome->state, .outcome = record.outcome, .task_groups = record.task_groups};
  view.record = std::move(record);
  return view;
}

/// The driver does so too, but it may have had no home to write to, or have been ended with the job.
void remember_bad_nodes(RunView& view) {
  // Slurm gives a node up only after some minutes, and may let a job run over its limit.
  constexpr int slack_seconds = 3600;
  const Record& record = view.record;
  if (!view.outcome) return;
  std::vector<BadNode>& nodes = view.outcome->bad_nodes;
  if (view.scheduler_state == State::node_lost) {
    const std::int64_t limit = record.minutes > 0 ? std::int64_t{60} * record.minutes : blame_seconds;
    const std::int64_t end = static_cast<std::int64_t>(view.status_file.started) + limit + slack_seconds;
    for (const BadNode& node :
         find_lost_nodes(scheduler_named(record.scheduler), job_from_here(record).cluster, view.status_file, end)) {
      const auto is_same = [&](const BadNode& known) { return known.host == node.host; };
      if (std::none_of(nodes.begin(), nodes.end(), is_same)) nodes.push_back(node);
    }
  }
  if (nodes.empty()) return;
  const NodeMemory memory(sys::current_environment());
  const std::string cluster =
      memory_name(record.scheduler, record.job.cluster.empty() ? record.submitted_on : record.job.cluster);
  for (const BadNode& node : nodes) memory.remember({cluster, node, run_name(record)});
}

/// The reports of `answer` are on this run alone.
RunView view_of(const RunIndex& index, const Record& record, const Answer& answer, bool may_store) {
  const std::optional<JobReports>& reports = answer.reports;
  RunView view{.record = record,
               .status_file = read_status_file(record.directory),
               .scheduler_answered = reports.has_value(),
               .complaint = answer.complaint,
               .is_outage = answer.is_outage};
  const JobReport* report = reports && !reports->empty() ? &reports->back() : nullptr;
  const bool is_settled = history_of(record).assess(view, reports.value_or(JobReports{}));
  if (report != nullptr) view.scheduler_state = report->state;
  if (report != nullptr && view.state == State::pending) {
    view.reason = report->reason;
    view.expected_start = report->expected_start;
  }
  if (view.outcome) view.state = view.outcome->state;
  if (!view.scheduler_answered && !(view.outcome && view.outcome->is_known())) {
    view.outcome.reset();
    view.reason = silence_of(record, std::exchange(view.complaint, ""));
  }
  const auto count_tasks = [](const Record& counted) {
    std::size_t tasks = 0;
    for (const auto& group : counted.task_groups) tasks += group.tasks.size();
    return tasks;
  };
  if (view.outcome && is_settled && may_store) {
    remember_bad_nodes(view);
    view.record.outcome = view.outcome;
    view.record.task_groups = view.task_groups;
  }
  if (view.record.outcome || count_tasks(view.record) > count_tasks(record)) {
    for (auto& group : view.record.task_groups) std::sort(group.tasks.begin(), group.tasks.end());
    try {
      index.save(view.record);
    } catch (const Error&) {
      return view;  // It can be asked again.
    }
  }
  return view;
}

/// A run that a `launch` process holds, rather than a scheduler.
RunView attached_view(const RunIndex& index, const Record& known) {
  const bool alive = may_be_alive(known.owner);
  const Record record = index.reload(known);
  if (record.outcome) return stored_view(record);
  const JobReport running{.state = State::running};
  RunView view = view_of(index, record, {alive ? JobReports{running} : JobReports{}}, false);
  if (alive && !is_here(record.owner)) view.reason = "as far as can be told from here; it is on " + record.owner.host;
  if (view.outcome && !view.outcome->is_known())
    view.outcome->detail = "the launch that ran it was killed, and its ranks with it";
  return view;
}

RunView view_without_id(const RunIndex& index, const Record& record) {
  if (is_being_submitted(record)) return {.record = record, .reason = "being submitted"};
  return view_of(index, record, {JobReports{}}, false);
}

Record with_id(Record record) {
  if (record.job.id.empty()) record.job.id = find_lost_job(record).id;
  return record;
}

/// The accounting learns of a job's end a moment after the queue does.
std::optional<JobReports> await_accounting(const Scheduler& scheduler, const JobId& job,
                                           std::optional<JobReports> history) {
  const auto lags = [](const JobReport& report) { return !is_final(report.state) || report.has_open_step; };
  for (const double pause : {0.3, 0.7, 1.5, 2.5}) {
    if (!history || std::none_of(history->begin(), history->end(), lags)) break;
    sys::wait_to_read({}, pause);
    history = ask_accounting(scheduler, job).reports;
  }
  return history;
}

/// Callers use the last report, so the queue's come last and override the accounting.
JobReports with_accounting(JobReports queued, const JobReports& history) {
  std::map<std::string, JobReport> by_tasks;
  for (const auto& report : history) by_tasks[report.tasks] = report;
  for (auto& report : queued) {
    const auto past = by_tasks.find(report.tasks);
    if (past == by_tasks.end()) continue;
    if (is_final(past->second.state)) report.usage = past->second.usage;
    // The accounting names the steps, but only the queue tells that the job has shrunk.
    const bool has_lost_node = !report.failed_steps.empty() && report.failed_steps.front().state == State::node_lost;
    if (!past->second.failed_steps.empty() && !has_lost_node) report.failed_steps = past->second.failed_steps;
    if (!report.ended_part) report.ended_part = past->second.ended_part;
    if (past->second.state == State::out_of_memory) report.state = State::out_of_memory;
    by_tasks.erase(past);
  }
  JobReports all;
  for (auto& [tasks, report] : by_tasks) {
    if (is_final(report.state)) all.push_back(std::move(report));
  }
  all.insert(all.end(), queued.begin(), queued.end());
  return all;
}

/// The accounting also knows of steps that ran out of memory, and of jobs that the queue has forgotten.
void add_history(const Scheduler& scheduler, const Record& record, const JobId& job, Answer& answer) {
  std::optional<JobReports>& reports = answer.reports;
  const auto is_active = [](const JobReport& report) { return !is_final(report.state); };
  if (scheduler.accounting() == nullptr || answer.is_outage ||
      (reports && std::any_of(reports->begin(), reports->end(), is_active)))
    return;
  const Answer past_jobs = ask_accounting(scheduler, job);
  auto history = past_jobs.reports;
  if (answer.complaint.empty()) answer.complaint = past_jobs.complaint;
  // Where the queue refuses every question, the accounting is all that we have.
  if (!reports && history && !about(record.job, *history).empty()) reports = about(record.job, *history);
  if (!reports) return;
  if (!reports->empty() && record.min_poll_seconds == 0) history = await_accounting(scheduler, job, history);
  answer.is_outage = past_jobs.is_outage && reports->empty();
  if (answer.is_outage) {
    reports.reset();
  } else if (history) {
    reports = with_accounting(*reports, about(record.job, *history));
  }
}

RunView own_view(const RunIndex& index, const Record& known) {
  if (!known.batch || known.outcome) {
    RunView view = known.outcome ? stored_view(known) : attached_view(index, known);
    view.status_file = read_status_file(known.directory);
    return view;
  }
  const Record record = with_id(index.reload(known));
  if (record.outcome) return own_view(index, record);
  if (record.job.id.empty()) return view_without_id(index, record);
  const Scheduler& scheduler = scheduler_named(record.scheduler);
  const JobId job = job_from_here(record);
  Answer answer = ask_scheduler(scheduler, {job});
  if (answer.reports) answer.reports = about(record.job, *answer.reports);
  const bool may_be_orphan = answer.reports && answer.reports->size() == 1 && answer.reports->front().has_shrunk &&
                             answer.reports->front().state == State::running;
  if (may_be_orphan) end_if_orphaned(scheduler, job, record.directory, record.attempts);
  add_history(scheduler, record, job, answer);
  return view_of(index, record, answer, true);
}

/// The driver does so too. But a batch script has none, a local run leaves it to us, and a driver may be killed or be
/// unable to write to the project.
void return_late_results(const RunView& view) {
  const Record& record = view.record;
  const bool is_over = view.outcome && (record.outcome || !record.batch);
  if (record.snapshot.empty() || !is_over) return;
  if (!sys::exists(workspace_path(record.snapshot, "")) && !sys::exists(record.snapshot + "/" + snapshot_file::filled))
    return;
  try {
    // Its job may have submitted another from there.
    const bool may_be_in_use = record.batch && has_filled_workspace(record.snapshot);
    if (may_be_in_use && has_other_job_in(scheduler_named(record.scheduler), job_from_here(record), record.snapshot))
      return;
    return_results(record.snapshot, record.directory, WhereUnwritable::keep);
  } catch (const Error&) {
    return;  // The closing line says where they are.
  }
}

}  // namespace

JobId job_from_here(const Record& record) {
  static std::map<std::string, std::string> here;  // By scheduler.
  JobId job = record.job;
  if (!job.cluster.empty() || record.submitted_on.empty()) return job;
  if (!here.contains(record.scheduler) || here[record.scheduler].empty())
    here[record.scheduler] = cluster_name(scheduler_named(record.scheduler), true);
  if (!here[record.scheduler].empty() && here[record.scheduler] != record.submitted_on)
    job.cluster = record.submitted_on;
  return job;
}

LostJob find_lost_job(const Record& record) {
  if (std::string id = read_status_file(record.directory).job_id; !id.empty()) return {id};
  const auto all = record.job.cluster.empty() ? std::vector<JobId>{} : std::vector{record.job};
  const Answer answer = ask_scheduler(scheduler_named(record.scheduler), all);
  for (const auto& report : answer.reports.value_or(JobReports{})) {
    // Slurm lists a job that it has refused as one that failed.
    if (contains(report.paths, record.directory + "/") && report.state != State::failed) return {report.id};
  }
  return {.is_absent = answer.reports.has_value()};
}

RunView inquire(const RunIndex& index, const Record& known) {
  RunView view = own_view(index, known);
  if (view.outcome) complete_outcome(view, inner_runs_of(index, view.record));
  return_late_results(view);
  return view;
}

std::vector<RunView> inquire_all(const RunIndex& index, std::vector<Record> records) {
  const auto cluster_of = [](const Record& record) {
    return Words{record.scheduler, record.job.cluster, record.submitted_on};
  };
  std::map<Words, std::vector<JobId>> open;
  for (const auto& record : records) {
    if (!record.batch || record.outcome || record.job.id.empty()) continue;
    std::vector<JobId>& jobs = open[cluster_of(record)];
    jobs.push_back(jobs.empty() ? job_from_here(record) : record.job);
  }
  std::map<Words, std::map<std::string, JobReports>> answers;
  std::map<Words, std::string> complaints;
  for (const auto& [cluster, jobs] : open) {
    auto [reports, complaint, is_outage] = ask_scheduler(scheduler_named(cluster[0]), jobs);
    complaints[cluster] = complaint;
    if (!reports) continue;
    auto& by_id = answers[cluster];
    for (auto& report : *reports) by_id[report.id].push_back(std::move(report));
  }

  const auto view = [&](Record& record) {
    if (record.outcome) return stored_view(std::move(record));
    if (!record.batch) return attached_view(index, record);
    if (record.job.id.empty()) return view_without_id(index, record);
    const auto answer = answers.find(cluster_of(record));
    if (answer == answers.end()) return view_of(index, record, {.complaint = complaints[cluster_of(record)]}, false);
    const JobReports reports = about(record.job, answer->second[record.job.id]);
    if (!history_of(record).has_own_account()) {
      // Nothing else will tell how it ended, once the scheduler has forgotten it.
      Answer known{reports, complaints[cluster_of(record)]};
      add_history(scheduler_named(record.scheduler), record, job_from_here(record), known);
      return view_of(index, record, known, true);
    }
    // Store a failure now, since the queue soon forgets it. A success is stored only after the accounting is asked too.
    const auto is_failure = [](const JobReport& report) { return is_schedulers_doing(report.state); };
    return view_of(index, record, {reports, complaints[cluster_of(record)]},
                   std::all_of(reports.begin(), reports.end(), is_failure));
  };
  InnerRuns inner;
  for (const auto& record : records) inner.add(record);
  std::vector<RunView> views;
  views.reserve(records.size());
  for (auto& record : records) complete_outcome(views.emplace_back(view(record)), inner);
  for (const RunView& one : views) return_late_results(one);
  return views;
}

RunView cancel_run(const RunIndex& index, const Record& known) {
  RunView view = inquire(index, known);
  // A job that we cannot find may yet start. Its driver then sees the mark, and so does a launch that is submitting it.
  if (view.record.batch && view.record.job.id.empty()) {
    mark_cancelled(view.record.directory);
    if (!index.reload(view.record).job.id.empty()) view = inquire(index, known);
  }
  const Record& record = view.record;
  if (view.outcome) return view;
  // A query that failed does not stop the cancel.
  if (record.batch && !record.job.id.empty()) {
    const Scheduler& scheduler = scheduler_named(record.scheduler);
    const JobId job = job_from_here(record);
    if (!job.cluster.empty() && !scheduler.traits.reaches_other_clusters)
      throw Error(fmt::format("cannot cancel {} from here", job.id), "run this on cluster " + job.cluster,
                  exit_status::failed);
    const Command command = scheduler.cancel(job);
    if (const Reply reply = tell_scheduler(scheduler, command); reply.status != 0) {
      if (RunView now = inquire(index, record); now.outcome) return now;
      throw Error(fmt::format("cannot cancel {}: {}", job.id, complaint_of(command, reply)),
                  job.cluster.empty() ? "try again" : "try again on cluster " + job.cluster, exit_status::failed);
    }
  }
  // The process that holds a run watches for this file, which reaches it on another host too.
  mark_cancelled(record.directory);
  if (!record.batch && is_here(record.owner) && may_be_alive(record.owner)) sys::send_signal(record.owner.pid, SIGTERM);
  return view;
}

}  // namespace launch
