#include "drive/drive.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "drive/name_clashes.hpp"
#include "drive/queued_job.hpp"
#include "drive/revision.hpp"
#include "drive/steps.hpp"
#include "drive/supervisor.hpp"
#include "model/job_file.hpp"
#include "model/own_files.hpp"
#include "record/outcome.hpp"
#include "site/queries.hpp"
#include "site/site.hpp"
#include "sys/host.hpp"
#include "sys/terminal.hpp"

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

/// Runs the steps, and records which commit of `directory` they ran.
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
  const bool has_read_code_again = job.is_farm || job.steps.size() > 1 || job.array;
  // The time that git takes would show in a short local run.
  const bool is_worth_asking = job.is_submitted() || sys::steady_seconds() > began + time_for_an_edit_seconds;
  if (has_read_code_again && is_worth_asking && !sys::has_stop_signal()) record_revision(job, directory);
  return status;
}

/// The attempts of one job or task, and their status file.
class Attempts {
 public:
  Attempts(const Job& job, const std::string& task, sys::SignalQueue& signals, const RunObserver& observer,
           std::optional<int> group)
      : job_(job),
        task_(task),
        group_(group),
        signals_(signals),
        observer_(observer),
        directory_(task_directory(job, task)),
        scheduler_(job.is_submitted() ? &scheduler_named(job.scheduler) : nullptr) {
    if (!task.empty()) sys::try_make_directories(directory_);
    // A scheduler may start a job again, asked or not.
    if (scheduler_ != nullptr) events_ = sys::try_read(directory_ + "/status").value_or("");
  }

  Outcome run() {
    const InputStream input = sys::describe_input(0);
    do {
      if (input.kind == InputStream::file) sys::seek(0, input.offset);
      run_one();
    } while (scheduler_ == nullptr && !file().status);
    Outcome outcome = file().status ? judge(file(), std::nullopt) : Outcome{State::cancelled, exit_status::cancelled};
    const auto is_here = [](const StepLayout& layout) { return layout.here; };
    // The kernel has counted only what ran here.
    if (std::all_of(job_.layouts.begin(), job_.layouts.end(), is_here)) {
      outcome.usage.cpu_seconds = counted_.cpu_seconds;
      outcome.usage.peak_memory_kib = counted_.peak_memory_kib;
    }
    return outcome;
  }

 private:
  StatusFile file() const { return parse_status_file(events_); }

  /// We judge by our own copy, so a status file that cannot be written changes no outcome.
  void record(std::string_view lines) {
    events_ += lines;
    if (!sys::append_to_file(directory_ + "/status", lines)) has_lost_events_ = true;
  }

  void end(int status, std::int64_t output_bytes = 0) {
    record(event::end(status, sys::epoch_seconds(), output_bytes));
  }

  void end_as(const Outcome& outcome, std::int64_t output_bytes = 0) {
    record(event::outcome(outcome));
    end(outcome.status, output_bytes);
  }

  std::int64_t deadline(const Environment& environment) const {
    const auto told =
        scheduler_ != nullptr ? decimal(value_of(environment, scheduler_->traits.end_time_variable)) : std::nullopt;
    return job_.seconds > 0 ? told.value_or(sys::now_seconds() + job_.seconds) : 0;
  }

  /// In the child: what the set-up and the ranks alike are to find.
  int start_steps(AttemptLink link) const {
    if (scheduler_ != nullptr)
      sys::change_environment(callers_variables(job_, *scheduler_, sys::current_environment()));
    EnvironmentChanges changes{{{"LAUNCH_RUN_DIR", job_.run_directory}}, {}};
    if (job_.array) changes.set["LAUNCH_TASK"] = task_;
    if (job_.attempts > 0) changes.set["LAUNCH_ATTEMPT"] = std::to_string(link.attempt);
    if (scheduler_ != nullptr && !scheduler_->traits.threads_variable.empty())
      changes.unset.emplace_back("OMP_NUM_THREADS");
    sys::change_environment(changes);
    if (job_.shell.empty()) return run_recorded_steps(job_, link, job_.working_directory);
    link.events_fd = sys::keep_across_exec(link.events_fd);
    sys::exec({{job_.shell, job_.run_directory + "/job.sh", link.word()}});
  }

  void run_one() {
    const Environment environment = sys::current_environment();
    const bool is_batch = job_.mode == JobMode::batch;
    LogWriter log(directory_, is_batch || group_);
    record(event::start(sys::epoch_seconds(), sys::host_name(),
                        scheduler_ != nullptr ? scheduler_->own_id(environment) : ""));
    if (scheduler_ != nullptr) record(event::hosts(own_hosts(job_)));
    const int attempt = file().attempts;
    // The cancel may have come while the job was being submitted.
    if (was_cancelled(job_.run_directory))
      return end_as({State::cancelled, exit_status::cancelled, "by launch cancel"});
    if (const auto blocked = unmet_need(job_)) return end_as(*blocked);
    if (job_.attempts > 0 && attempt > job_.attempts) {
      record(event::milestone(Milestone::exhausted));
      return end(exit_status::failed);
    }
    if (is_batch && !log.failure().empty()) {
      observer_.warn(log.failure());
      return end_as({State::failed, exit_status::failed, log.failure()});
    }

    const sys::Channel events = sys::open_channel();
    const AttemptLink link{events.writer.get(), attempt, deadline(environment), task_, group_.value_or(0)};
    IdleWatch idle_watch(job_.idle_seconds, directory_, [this] { return file().running; });
    const Supervision supervision{.run_directory = job_.run_directory,
                                  .log = &log,
                                  .shows_output = !is_batch && !group_,
                                  .ends_job = scheduler_ == nullptr,
                                  .seconds = scheduler_ == nullptr ? job_.seconds : 0,
                                  .events_fd = events.reader.get(),
                                  .take_events =
                                      [this](std::string_view lines) {
                                        if (lines != sign_of_life) record(lines);
                                      },
                                  .has_started = [] { return true; },
                                  .idle_watch = &idle_watch};
    const NameClashes clashes(job_, directory_, is_batch || group_);
    std::optional<sys::TerminalMode> mode;
    if (job_.terminal) mode.emplace();
    Supervisor supervisor(
        supervision, [&] { return start_steps(link); }, signals_, observer_);
    ending_ = supervisor.run();
    add_usage(counted_, {.cpu_seconds = ending_.cpu_seconds, .peak_memory_kib = ending_.peak_memory_kib});
    const std::int64_t output_bytes = log.finish();
    const std::string clash =
        clashes.settle(has_lost_events_ ? std::nullopt : std::optional(events_),
                       log.failure().empty() ? std::optional(supervisor.logged_bytes()) : std::nullopt);
    const bool has_succeeded = ending_.status() == 0 && !supervisor.stopped();
    if (has_succeeded) clashes.settle_schedulers_file();
    if (!clash.empty() && has_succeeded)
      return end_as({State::failed, exit_status::failed, "the program succeeded, but " + clash},
                    is_batch ? output_bytes : 0);
    if (!clash.empty()) observer_.warn(clash);
    if (file().stopped && !supervisor.stopped() && is_at_time_limit(job_, link.deadline))
      return end_as({State::time_limit, exit_status::time_limit, time_limit_advice(supervisor.silent_seconds())},
                    is_batch ? output_bytes : 0);
    conclude(supervisor, is_batch ? output_bytes : 0, environment);
  }

  /// Records the end, unless the job is to run again or its scheduler is ending it.
  void conclude(const Supervisor& supervisor, std::int64_t output_bytes, const Environment& environment) {
    const StatusFile account = file();
    const int status = ending_.status();
    const std::string lost = supervisor.lost_output();
    const bool has_stalled = supervisor.stopped() && supervisor.stopped()->state == State::stalled;
    if (has_stalled && account.attempts < job_.attempts && lost.empty()) {
      record(event::milestone(Milestone::requeue));
      if (scheduler_ == nullptr || requeue(environment)) return;
    }
    if (supervisor.stopped()) return end_as(*supervisor.stopped(), output_bytes);
    // Only the scheduler knows whether this is a cancel, the time limit, or the start of another attempt.
    if (account.stopped && scheduler_ != nullptr) return;
    if (account.stopped) return end_as({State::cancelled, exit_status::cancelled, "its driver was sent a signal"});
    if (!account.is_set_up && !job_.shell.empty()) {
      record(event::setup_failed(status));
      return end(status == 0 ? exit_status::failed : status, output_bytes);
    }
    // A later attempt would hide the gap in the log.
    if (account.requeued && lost.empty()) {
      if (scheduler_ != nullptr && !requeue(environment)) end(status, output_bytes);
      return;
    }
    const bool has_failed_step = std::any_of(account.steps.begin(), account.steps.end(),
                                             [](const StepResult& step) { return step.status != 0; });
    const bool is_explained = status == 0
                                  ? account.steps.size() == job_.steps.size() && !has_failed_step
                                  : ending_.signal == 0 && (has_failed_step || account.outcome || account.was_last);
    if (!lost.empty() && (status == 0 || account.requeued)) {
      return end_as({State::failed, exit_status::failed,
                     (status == 0 ? "the program succeeded, but " : "it was not requeued, since ") + lost},
                    output_bytes);
    }
    if (!is_explained)
      return end_as({State::failed, exit_status::failed,
                     fmt::format("its driver was killed, or ended early with status {}", status)},
                    output_bytes);
    if (!lost.empty()) {
      Outcome outcome = judge(parse_status_file(events_ + event::end(status, 0, 0)), std::nullopt);
      outcome.detail += "; " + lost;
      return end_as(outcome, output_bytes);
    }
    end(status, output_bytes);
  }

  /// The scheduler ends this process as it takes the job back.
  bool requeue(const Environment& environment) {
    if (scheduler_->requeueing() == nullptr) return false;
    const Command command = scheduler_->requeueing()->requeue(environment, task_);
    const Reply reply = tell_scheduler(*scheduler_, command);
    if (reply.status != 0) observer_.warn(fmt::format("{} failed: {}", shell_text(command), trim(reply.errors)));
    const double end = sys::steady_seconds() + (reply.status == 0 ? 60 : 1);
    while (sys::steady_seconds() < end) {
      if (const auto signal = signals_.next(1); signal && signal->asks_to_stop()) return true;
    }
    return false;
  }

  const Job& job_;
  std::string task_;
  std::optional<int> group_;
  sys::SignalQueue& signals_;
  const RunObserver& observer_;
  std::string directory_;
  const Scheduler* scheduler_;  ///< Null unless one holds this very job.
  std::string events_;
  bool has_lost_events_ = false;
  sys::Ending ending_;
  Usage counted_;  ///< By the kernel, in all attempts.
};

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

Outcome drive_job(const Job& job, const std::string& task, sys::SignalQueue& signals, const RunObserver& observer,
                  std::optional<int> group) {
  return Attempts(job, task, signals, observer, group).run();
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

Outcome attend_job(const Job& job, const Command& submit, sys::SignalQueue& signals, const RunObserver& observer) {
  std::optional<sys::TerminalMode> mode;
  if (job.terminal) mode.emplace();
  const Supervision supervision{.run_directory = job.run_directory,
                                .has_started = [&] { return read_status_file(job.run_directory).attempts > 0; }};
  Supervisor supervisor(
      supervision, [&]() -> int { sys::exec(submit); }, signals, observer);
  const int status = supervisor.run().status();
  const StatusFile file = await_status_file(job, signals, status == 0 && !supervisor.stopped());
  const auto verdict = file.job_id.empty() || file.status == 0 || supervisor.stopped()
                           ? std::nullopt
                           : verdict_on(scheduler_named(job.scheduler), file.job_id);
  Outcome outcome = judge(file, verdict);
  Usage usage = outcome.usage;
  if (usage.elapsed_seconds == 0 && file.started > 0) usage.elapsed_seconds = sys::epoch_seconds() - file.started;
  if (supervisor.stopped()) {
    outcome = *supervisor.stopped();
  } else if (!outcome.is_known() && file.attempts == 0 && status != 0) {
    outcome = {State::not_started, exit_status::failed,
               fmt::format("{} exited with status {}", submit.argv[0], status)};
  } else if (!outcome.is_known() && file.stopped) {
    outcome = {State::cancelled, exit_status::cancelled, "its driver was sent a signal"};
  } else if (outcome.status == 0 && !supervisor.lost_output().empty()) {
    outcome = {State::failed, exit_status::failed, "the program succeeded, but " + supervisor.lost_output()};
  }
  outcome.usage = usage;
  return outcome;
}

int drive_directory(const std::string& run_directory, const std::string& attempt, const RunObserver& observer) {
  const Job job = read_job(run_directory, job_file_name);
  if (!attempt.empty()) return run_recorded_steps(job, AttemptLink::parse(attempt), sys::real_path("."));

  const std::string task = own_task(job, sys::current_environment());
  sys::SignalQueue signals = hold_signals();
  return drive_job(job, task, signals, observer).status;
}

}  // namespace launch
