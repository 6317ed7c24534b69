// An interactive job: its driver runs on the job's first node, and we wait on the scheduler's command.

#include <algorithm>

#include "drive/drive.hpp"
#include "drive/supervisor.hpp"
#include "record/judge.hpp"
#include "site/queries.hpp"
#include "sys/host.hpp"
#include "sys/terminal.hpp"

namespace launch {
namespace {

/// The scheduler's verdict on an interactive job, if it ended the job itself.
std::optional<JobReport> verdict_on(const Scheduler& scheduler, const std::string& id) {
  for (const double pause : {0.0, 0.2, 0.5, 1.0, 2.0, 3.0}) {
    sys::wait_to_read({}, pause);
    const JobReports reports = ask_scheduler(scheduler, {{id}}).reports.value_or(JobReports{});
    const auto ours = std::find_if(reports.begin(), reports.end(),
                                   [&](const JobReport& report) { return scheduler.spells_id(id, report.id); });
    if (ours != reports.end() && is_schedulers_doing(ours->state)) return *ours;
    if (ours == reports.end() || !ours->is_ending) break;
  }
  return std::nullopt;
}

/// On another node, the driver's last line may reach us after its exit status does.
StatusFile await_status_file(const Job& job, sys::SignalQueue& signals, bool exited_well) {
  const double end = sys::steady_seconds() + (exited_well ? job.file_wait_seconds : 0);
  while (true) {
    sys::list_directory(job.run_directory);  // Makes NFS forget that it found no such file.
    StatusFile file = read_status_file(job.run_directory);
    if (file.status || file.stopped || sys::steady_seconds() >= end) return file;
    if (const auto signal = signals.next(0.2); signal && signal->asks_to_stop()) return file;
  }
}

}  // namespace

Outcome attend_job(const Job& job, const Command& submit, sys::SignalQueue& signals, const RunObserver& observer) {
  std::optional<sys::TerminalMode> mode;
  if (job.terminal) mode.emplace();
  const Supervision supervision{.run_directory = job.run_directory,
                                .has_started = [&] { return read_status_file(job.run_directory).attempts > 0; }};
  Supervisor supervisor(
      supervision, [&]() -> int { sys::exec(submit); }, signals, observer);
  const int status = supervisor.run().status();

  const StatusFile file = await_status_file(job, signals, status == 0 && !supervisor.stopped());
  std::optional<JobReport> verdict;
  const bool may_be_schedulers_doing = !file.job_id.empty() && file.status != 0 && !supervisor.stopped();
  if (may_be_schedulers_doing) verdict = verdict_on(scheduler_named(job.scheduler), file.job_id);

  Outcome outcome =
      judge_interactive({file, verdict, submit.argv[0], status, supervisor.stopped(), supervisor.lost_output()});
  if (outcome.usage.elapsed_seconds == 0 && file.started > 0) {
    outcome.usage.elapsed_seconds = sys::epoch_seconds() - file.started;
  }
  return outcome;
}

}  // namespace launch
