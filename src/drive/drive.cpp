#include "drive/drive.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "drive/nodes/orphan_guard.hpp"
#include "drive/queued_job.hpp"
#include "drive/revision.hpp"
#include "drive/steps.hpp"
#include "model/job_file.hpp"
#include "model/own_files.hpp"
#include "record/judge.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

Job read_job(const std::string& run_directory, const std::string& name) {
  const std::string path = fmt::format("{}/{}", run_directory, name);
  const auto text = sys::try_read(path);
  if (!text)
    throw sys::system_error("read " + path, "choose an --output-dir that the job's nodes can see", exit_status::failed);
  return parse_job_file(*text, run_directory);
}

/// `job`; or where it has a rank for each NUMA domain and could not count them, the same for this node's.
Job job_for_this_node(const Job& job) {
  const Words names = job.mode == JobMode::batch ? sys::list_directory(job.run_directory) : Words{};
  const auto is_variant = [](const std::string& name) { return name.starts_with(job_file_for_domains); };
  if (std::none_of(names.begin(), names.end(), is_variant)) return job;
  const int domains = count_own_domains();
  const std::string name = job_file_for_domains + std::to_string(domains);
  if (contains(names, name)) return read_job(job.run_directory, name);
  throw Error(fmt::format("{} has {}, and this job cannot have so many ranks on a node", sys::host_name(),
                          count_of(domains, "NUMA domain")),
              "give a number of ranks", exit_status::failed);
}

}  // namespace

int run_recorded_steps(const Job& job, const AttemptLink& link, const std::string& directory) {
  constexpr double time_for_an_edit_seconds = 2;
  if (learns_revision_late(job)) record_revision(job, directory);
  const double began = sys::steady_seconds();
  int status = exit_status::failed;
  try {
    status = run_steps(job_for_this_node(job), link);
  } catch (const Error& error) {
    sys::write_all(link.events_fd,
                   event::milestone(Milestone::set_up) +
                       event::outcome({State::failed, status, fmt::format("{}; {}", error.what(), error.way_out())}));
  }
  // The time that git takes would show in a short local run.
  const bool is_worth_asking = job.is_submitted() || sys::steady_seconds() > began + time_for_an_edit_seconds;
  if (job.rereads_code && is_worth_asking && !sys::has_stop_signal()) record_revision(job, directory);
  return status;
}

WorldEnding drive_world(const Job& job, int group, std::int64_t deadline) {
  try {
    const sys::Channel events = sys::open_channel();
    const int status = run_steps(job, {.events_fd = sys::keep_across_exec(events.writer.get()),
                                       .deadline = deadline,
                                       .group = group,
                                       .is_task = true});
    std::string buffer;
    const StatusFile file = parse_status_file(
        event::start(0, "-", "") + std::string(sys::read_some(events.reader.get(), buffer)) + event::end(status, 0, 0));
    if (status != 0 && !file.steps.empty() && !file.warned)
      sys::write_all(2, fmt::format("launch: {}\n", judge(file, std::nullopt).detail));
    return {status, file.stopped, file.warned};
  } catch (const Error& error) {
    sys::write_all(2, fmt::format("launch: error: {}\n", error.what()));
    return {exit_status::failed};
  }
}

int drive_directory(const std::string& run_directory, const std::string& attempt, const RunObserver& observer) {
  const Job job = read_job(run_directory, job_file_name);
  if (attempt == guard_word) return run_guard(job, task_directory(job, own_task(job, sys::current_environment())));
  if (!attempt.empty()) return run_recorded_steps(job, AttemptLink::parse(attempt), sys::real_path("."));

  const std::string task = own_task(job, sys::current_environment());
  sys::SignalQueue signals = hold_signals();
  return drive_job(job, task, signals, observer).status;
}

}  // namespace launch
