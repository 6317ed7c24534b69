#include "drive/frozen_code.hpp"
#include <algorithm>
#include "base/paths.hpp"
#include "model/snapshot_paths.hpp"
#include "record/record.hpp"
#include "site/queries.hpp"
#include "site/site.hpp"
#include "snapshot/return_results.hpp"
#include "snapshot/workspace.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"

namespace launch {
namespace {

/// A job may submit another from its workspace, which then has to stay.
bool is_used_by_later_job(const Job& job, const std::string& snapshot) {
  if (!job.is_submitted()) return false;
  const Scheduler& scheduler = scheduler_named(job.scheduler);
  return has_other_job_in(scheduler, {scheduler.own_id(sys::current_environment())}, snapshot);
}

bool is_last_task_to_end(const Job& job, const std::string& snapshot, const std::string& task) {
  const std::string marks = path_in(snapshot, snapshot_file::ended);
  sys::make_directories(marks);
  sys::create_exclusively(path_in(marks, task), "");
  const std::string record = sys::try_read_now(job.run_directory + "/job.json").value_or("");
  const std::vector<int> tasks = parse_record(record, job.run_directory).array.indices();
  // From the last, which is the most likely to be still queued.
  return std::all_of(tasks.rbegin(), tasks.rend(),
                     [&](int one) { return sys::exists_now(path_in(marks, std::to_string(one))); });
}

}  // namespace

void open_workspace(const Job& job, const std::string& script) {
  for (const std::string& earlier : job.awaited.snapshots) {
    if (!has_filled_workspace(earlier)) continue;
    if (is_used_by_later_job(job, earlier)) {
      throw Error("a run that it waits for has left its results in " + earlier + ", for a job that it submitted",
                  "wait for that job too", exit_status::failed);
    }
    return_results(earlier, snapshot_owner(earlier), WhereUnwritable::keep);
  }
  const std::string snapshot = snapshot_holding(job.working_directory);
  if (!snapshot.empty()) fill_workspace(snapshot, job.awaited, script);
}

void close_workspace(const Job& job, const std::string& task) {
  const std::string snapshot = snapshot_holding(job.working_directory);
  if (snapshot.empty() || snapshot_owner(snapshot) != job.run_directory) return;
  try {
    if (!task.empty() && !is_last_task_to_end(job, snapshot, task)) return;
    if (!is_used_by_later_job(job, snapshot)) return_results(snapshot, job.run_directory, WhereUnwritable::leave);
  } catch (const Error&) {
    return;  // The closing line says where they are.
  }
}

bool exists_for_job(const Job& job, const std::string& path) {
  const std::string snapshot = snapshot_holding(job.working_directory);
  if (snapshot.empty()) return sys::exists_now(path);
  const std::string live = live_path(path);
  const std::string without_links = path_in(sys::real_path(sys::parent_of(live)), base_name(live));
  return sys::exists_now(live) || sys::exists_now(workspace_path(snapshot, live)) ||
         (without_links.starts_with('/') && sys::exists_now(workspace_path(snapshot, without_links)));
}

}  // namespace launch
