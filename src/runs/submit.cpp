#include <fmt/core.h>

#include <algorithm>

#include <utility>
#include "drive/run_files.hpp"
#include "runs/inquiry.hpp"
#include "runs/run.hpp"
#include "site/queries.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

/// Only the reply names the job, so a signal to stop leaves the command some time to give it.
Reply run_submit_command(const Command& command, const RunObserver& observer, std::function<void()> meanwhile) {
  constexpr int grace_seconds = 15;
  std::optional<double> give_up_at;
  const auto do_other_work = [&] {
    if (meanwhile) std::exchange(meanwhile, nullptr)();
  };
  Reply reply = sys::capture(as_client(command), submit_patience_seconds, [&] {
    do_other_work();
    if (!give_up_at && sys::has_stop_signal()) {
      give_up_at = sys::steady_seconds() + grace_seconds;
      observer.note(
          fmt::format("waiting up to {} s for {} to say whether it took the job", grace_seconds, command.argv[0]));
    }
    return !give_up_at || sys::steady_seconds() < *give_up_at;
  });
  do_other_work();
  return reply;
}

/// What the command said, or else how it ended.
std::string account_of(const Reply& reply) {
  std::string said(trim(reply.errors.empty() ? reply.output : reply.errors));
  if (!said.empty()) return said;
  if (reply.was_killed) return "it was killed by " + sys::signal_name(reply.status - exit_status::signal_base);
  return fmt::format("it printed nothing, and exited with status {}", reply.status);
}

/// A site's wrapper may fail after the job is queued, and a refusal may have a number in it. The queue tells which.
bool may_be_queued(const Scheduler& scheduler, const JobId& job, const Record& record) {
  const auto reports = ask_scheduler(scheduler, {job}).reports;
  const auto is_ours = [&](const JobReport& report) { return report.is_about(job); };
  return !reports || std::any_of(reports->begin(), reports->end(), is_ours) ||
         read_status_file(record.directory).attempts > 0;
}

/// Only a script's record is saved here for the first time; any other has had its complaint.
void save_submitted(const Composition& composition, const RunIndex& index, const Record& record,
                    const RunObserver& observer) {
  try {
    const std::string complaint = index.save(record);
    if (!complaint.empty() && composition.token) observer.warn(complaint);
  } catch (const Error& error) {
    observer.warn(fmt::format("job {} is submitted, but {}", record.job.id, error.what()));
  }
}

}  // namespace

std::optional<std::string> submit(const Composition& composition, const RunIndex& index, Record& record,
                                  const RunObserver& observer, std::function<void()> meanwhile) {
  const Scheduler& scheduler = scheduler_named(record.scheduler);
  const Reply reply = run_submit_command(composition.submit, observer, std::move(meanwhile));
  const std::string& command = composition.submit.argv[0];
  const std::string said = account_of(reply);
  auto named = scheduler.parse_submitted(reply.output);
  if (named) named->token = record.job.token;
  const bool never_ran = reply.status == exit_status::not_found || reply.status == exit_status::not_executable;
  if (named && (reply.status == 0 || may_be_queued(scheduler, *named, record))) {
    record.job = *named;
    if (reply.status != 0)
      observer.warn(fmt::format("{} exited with status {}, but gave the job id {}", command, reply.status, named->id));
    if (!trim(reply.errors).empty()) observer.warn(said);
  } else if (never_ran) {
    return said;
  }

  // The reply may be lost, or a wrapper may fail late and keep the id to itself. Submitting again could run the job
  // twice, so only the queue can confirm a refusal.
  const bool seems_refused = reply.status != 0 && !scheduler.is_outage(reply);
  for (int tries = 0; record.job.id.empty() && tries < 3; ++tries) {
    sys::wait_to_read({}, tries);
    const LostJob lost = find_lost_job(record);
    if (seems_refused && lost.is_absent) return said;
    record.job.id = lost.id;
    if (lost.id.empty()) continue;
    observer.warn(seems_refused ? fmt::format("{} failed, but the job is in the queue: {}", command, said)
                                : fmt::format("{} gave no job id, but the job is in the queue", command));
  }
  if (record.job.id.empty() && composition.token) {
    throw Error(fmt::format("{} gave no job id: {}", command, said),
                "the job may be in the queue all the same, so look there before you submit again", exit_status::failed);
  }
  if (record.job.id.empty()) {
    throw Error(fmt::format("{} gave no job id, and the job cannot be found in the queue: {}", command, said),
                fmt::format("it may yet appear, so before you submit again, run: launch status {}",
                            shell_word(record.directory)),
                exit_status::failed);
  }
  save_submitted(composition, index, record, observer);
  // `launch cancel` could only leave its mark while the job had no id.
  if (was_cancelled(record.directory)) cancel_run(index, record);
  return std::nullopt;
}

}  // namespace launch
