// The attempts of one job or task, and their status file.

#include <fmt/core.h>

#include <algorithm>

#include "drive/drive.hpp"
#include "drive/frozen_code.hpp"
#include "drive/name_clashes.hpp"
#include "drive/nodes/bad_node_notes.hpp"
#include "drive/nodes/orphan_guard.hpp"
#include "drive/queued_job.hpp"
#include "drive/steps.hpp"
#include "drive/supervisor.hpp"
#include "record/retry_policy.hpp"
#include "site/queries.hpp"
#include "sys/host.hpp"
#include "sys/streams.hpp"
#include "sys/terminal.hpp"

namespace launch {
namespace {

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
    for (Again again = Again::here; again == Again::here;) {
      if (input.kind == InputStream::file) sys::seek(0, input.offset);
      again = run_one();
    }

    const StatusFile account = file();
    Outcome outcome = account.status ? judge(account, std::nullopt) : Outcome{State::cancelled, exit_status::cancelled};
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

  void end(const AttemptEnd& verdict, std::int64_t output_bytes = 0) {
    if (verdict.setup_status) record(event::setup_failed(*verdict.setup_status));
    if (verdict.outcome) record(event::outcome(*verdict.outcome));
    if (verdict.status) record(event::end(*verdict.status, sys::epoch_seconds(), output_bytes));
  }

  bool is_batch() const { return job_.mode == JobMode::batch; }
  /// Nobody sees the output as it comes, so the log has to tell its two streams apart.
  bool is_only_logged() const { return is_batch() || group_; }

  std::int64_t deadline(const Environment& environment) const {
    if (job_.seconds == 0) return 0;
    const std::int64_t own = sys::now_seconds() + job_.seconds;
    if (scheduler_ == nullptr) return own;
    return decimal(value_of(environment, scheduler_->traits.end_time_variable)).value_or(own);
  }

  /// In the child: what the set-up and the ranks alike are to find.
  int start_steps(AttemptLink link) const {
    if (scheduler_ != nullptr)
      sys::change_environment(callers_variables(job_, *scheduler_, sys::current_environment()));
    EnvironmentChanges changes{{{"LAUNCH_RUN_DIR", job_.run_directory}}, {}};
    if (job_.array) changes.set["LAUNCH_TASK"] = task_;
    if (job_.retry.runs_again() || job_.nodes.spares > 0)
      changes.set["LAUNCH_ATTEMPT"] = std::to_string(link.attempt + file().restarts);
    if (scheduler_ != nullptr && !scheduler_->traits.threads_variable.empty())
      changes.unset.emplace_back("OMP_NUM_THREADS");
    sys::change_environment(changes);
    if (job_.shell.empty()) return run_recorded_steps(job_, link, job_.working_directory);
    link.events_fd = sys::keep_across_exec(link.events_fd);
    sys::exec({{job_.shell, job_.run_directory + "/job.sh", link.word()}});
  }

  Again run_one() {
    const Environment environment = sys::current_environment();
    LogWriter log(directory_, is_only_logged());
    const std::string job_id = scheduler_ != nullptr ? scheduler_->own_id(environment) : "";
    const std::vector<BadNode> lost = scheduler_ != nullptr ? nodes_lost_before(job_, file()) : std::vector<BadNode>{};
    record(event::start(sys::epoch_seconds(), sys::host_name(), job_id));
    for (const BadNode& node : lost) record(event::bad_node(node));
    if (scheduler_ != nullptr) remember_nodes(job_, file().bad_nodes);
    if (scheduler_ != nullptr) record(event::hosts(own_hosts(job_)));
    copies_ = LogCopies(job_, task_, file().attempts == 1);
    if (!copies_.output_path().empty()) record(event::log(copies_.output_path()));
    if (const auto refusal = reason_not_to_start(log)) {
      if (is_batch()) close_workspace(job_, task_);
      end(*refusal);
      return Again::no;
    }

    const AttemptFacts facts = supervise(log, environment);
    const Again again = after_attempt(job_.retry, facts);
    // One that stalled could not ask for that itself.
    if (again != Again::no && facts.stopped) record(event::milestone(Milestone::requeue));
    if (again == Again::here || (again == Again::requeue && requeue(environment))) return again;
    // A task that the scheduler has stopped may start again, while another empties the workspace.
    if (is_batch() && (task_.empty() || !facts.stopped)) close_workspace(job_, task_);
    end(judge_attempt(facts), is_batch() ? output_bytes_ : 0);
    return Again::no;
  }

  std::optional<AttemptEnd> reason_not_to_start(const LogWriter& log) {
    const auto as = [](const Outcome& outcome) { return AttemptEnd{outcome.status, outcome}; };
    // The cancel may have come while the job was being submitted.
    if (was_cancelled(job_.run_directory)) return as({State::cancelled, exit_status::cancelled, "by launch cancel"});
    if (const auto blocked = unmet_need(job_)) return as(*blocked);
    if (is_one_attempt_too_many(job_.retry, file().attempts)) {
      record(event::milestone(Milestone::exhausted));
      return AttemptEnd{exit_status::failed};
    }
    if (!copies_.failure().empty()) return as({State::failed, exit_status::failed, copies_.failure()});
    if (!is_batch()) return std::nullopt;
    if (!log.failure().empty()) {
      observer_.warn(log.failure());
      return as({State::failed, exit_status::failed, log.failure()});
    }
    try {
      open_workspace(job_);
    } catch (const Error& error) {
      return as({State::failed, exit_status::failed, fmt::format("{}; {}", error.what(), error.way_out())});
    }
    return std::nullopt;
  }

  /// Runs the set-up and the steps, until all their processes are gone.
  AttemptFacts supervise(LogWriter& log, const Environment& environment) {
    const sys::Channel events = sys::open_channel();
    const AttemptLink link{events.writer.get(), file().attempts, deadline(environment), task_, group_.value_or(0)};
    IdleWatch idle_watch(job_.idle_seconds, directory_, [this] { return file().running; });
    const auto take_events = [this](std::string_view lines) {
      if (lines != sign_of_life) record(lines);
      if (job_.nodes.is_watched() && contains(lines, "bad ")) remember_nodes(job_, file().bad_nodes);
    };
    OrphanGuards guards(job_);
    const Supervision supervision{.run_directory = job_.run_directory,
                                  .log = &log,
                                  .copies = &copies_,
                                  .shows_output = !is_only_logged(),
                                  .ends_job = scheduler_ == nullptr,
                                  .seconds = scheduler_ == nullptr ? job_.seconds : 0,
                                  .events_fd = events.reader.get(),
                                  .take_events = take_events,
                                  .has_started = [] { return true; },
                                  .idle_watch = &idle_watch,
                                  .tick = [&] { guards.tick(); }};
    const NameClashes clashes(job_, directory_, is_only_logged());
    std::optional<sys::TerminalMode> mode;
    if (job_.terminal) mode.emplace();

    const auto start = [&] { return start_steps(link); };
    Supervisor supervisor(supervision, start, signals_, observer_);
    const sys::Ending ending = supervisor.run();
    add_usage(counted_, {.cpu_seconds = ending.cpu_seconds, .peak_memory_kib = ending.peak_memory_kib});
    output_bytes_ = log.finish();
    copies_.finish();

    AttemptFacts facts{.account = file(),
                       .status = ending.status(),
                       .was_killed = ending.signal != 0,
                       .steps = size_of(job_.steps),
                       .has_setup = !job_.shell.empty(),
                       .has_scheduler = scheduler_ != nullptr,
                       .stopped = supervisor.stopped(),
                       .is_at_time_limit = is_at_time_limit(job_, link.deadline),
                       .silent_seconds = supervisor.silent_seconds(),
                       .lost_output = supervisor.lost_output()};
    const auto logged_bytes = log.failure().empty() ? std::optional(supervisor.logged_bytes()) : std::nullopt;
    facts.name_clash = clashes.settle(has_lost_events_ ? std::nullopt : std::optional(events_), logged_bytes);
    if (facts.has_ended_well()) {
      clashes.settle_schedulers_file();
    } else if (!facts.name_clash.empty()) {
      observer_.warn(facts.name_clash);
    }
    return facts;
  }

  /// The scheduler ends this process as it takes the job back.
  bool requeue(const Environment& environment) {
    if (scheduler_->requeueing() == nullptr) return false;
    const Command command = scheduler_->requeueing()->requeue(environment, task_);
    const std::optional<Command> exclusion = exclusion_for_next_attempt(job_, file().bad_nodes);
    const Reply reply = tell_scheduler(*scheduler_, command);
    // Only a job that is pending can be changed, and the signal that ends this attempt may hit the command.
    for (int tries = 0; exclusion && tries < 3; ++tries) {
      if (tell_scheduler(*scheduler_, *exclusion).status == 0) break;
    }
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
  LogCopies copies_;
  std::string events_;
  bool has_lost_events_ = false;
  std::int64_t output_bytes_ = 0;  ///< In the log.
  Usage counted_;                  ///< By the kernel, in all attempts.
};

}  // namespace

Outcome drive_job(const Job& job, const std::string& task, sys::SignalQueue& signals, const RunObserver& observer,
                  std::optional<int> group) {
  return Attempts(job, task, signals, observer, group).run();
}

}  // namespace launch
