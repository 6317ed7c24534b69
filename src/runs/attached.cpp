#include <fmt/core.h>

#include <csignal>
#include <cstring>

#include "keeper.hpp"
#include "launch/base/units.hpp"
#include "launch/runs/inquiry.hpp"
#include "launch/sys/host.hpp"
#include "relay.hpp"

namespace launch {
namespace {

/// One run of job.sh, with its output copied to a log.
class Attempt {
 public:
  Attempt(const Command& command, const Record& record, const std::string& directory, int seconds,
          sys::SignalQueue& signals, const RunObserver& observer)
      : record_(record),
        directory_(directory),
        seconds_(seconds),
        signals_(signals),
        observer_(observer),
        log_(sys::open_to_append(directory + "/out.txt")),
        channels_{sys::open_channel(sys::is_terminal(1) && !observer.take_output), sys::open_channel()},
        keeper_(command, {-1, channels_[0].writer.get(), channels_[1].writer.get()}),
        relay_(observer, [this] { return poll_signals(), !stopped_; }) {}

  sys::Ending run() {
    for (bool done = false; !done;) {
      const std::vector<int> fds = {channels_[0].reader.get(), channels_[1].reader.get(), keeper_.done_fd(),
                                    signals_.fd()};
      for (const int ready : sys::wait_to_read(fds, observer_.has_seen_enough ? 0.1 : 0.5)) {
        if (ready < 2) forward(ready);
        done = done || ready == 2;
      }
      // Also once the job is done: Ctrl-C may have ended it before we got to read our own copy.
      poll_signals();
    }
    for (const int position : {0, 1}) {
      while (forward(position)) continue;
    }
    return keeper_.wait();
  }

  /// Why we ended it, if we did.
  const std::optional<Outcome>& stopped() const { return stopped_; }
  /// Whether its log could not be written, and so perhaps its status file neither.
  bool disk_failed() const { return !log_; }
  bool lost_output() const { return relay_.failure() != 0; }

 private:
  bool forward(int position) {
    const std::string_view bytes = sys::read_some(channels_.at(position).reader.get(), buffer_);
    if (log_ && !sys::write_all(log_.get(), bytes)) {
      observer_.warn(fmt::format("cannot write {}/out.txt: {}; the job goes on, and its output is only shown",
                                 directory_, std::strerror(errno)));
      log_ = {};
    }
    relay_.write(position + 1, bytes);
    return !bytes.empty();
  }

  void stop(int signal, Outcome outcome) {
    if (stopped_) return;
    stopped_ = std::move(outcome);
    keeper_.stop(signal);
  }

  void poll_signals() {
    while (const auto signal = signals_.next()) {
      if (signal->number == SIGPIPE) continue;
      // A second Ctrl-C means "now".
      if (stopped_ && signal->number == SIGINT && signal->from_terminal) keeper_.stop(SIGKILL);
      const std::string cause = was_cancelled(record_) ? "launch cancel" : sys::signal_name(signal->number);
      stop(signal->from_terminal && signal->number != SIGHUP ? 0 : signal->number,
           {State::cancelled, exit_status::signal_base + signal->number, "by " + cause});
    }
    if (relay_.failure() == EPIPE)
      stop(SIGTERM, {State::cancelled, exit_status::signal_base + SIGPIPE, "its output was closed"});
    const double now = sys::steady_seconds();
    if (seconds_ > 0 && now >= began_ + seconds_) {
      stop(SIGTERM, {State::time_limit, exit_status::time_limit,
                     format_duration(seconds_) + " is up; ask for more with --time"});
    }
    if (now < next_look_at_files_) return;
    next_look_at_files_ = now + 0.4;
    if (was_cancelled(record_)) stop(SIGTERM, {State::cancelled, exit_status::cancelled, "by launch cancel"});
    if (observer_.has_seen_enough && read_status_file(directory_).attempts > 0 && observer_.has_seen_enough()) {
      stop(SIGTERM, {State::cancelled, exit_status::cancelled, "at its deadline"});
    }
  }

  const Record& record_;
  std::string directory_;
  int seconds_;
  sys::SignalQueue& signals_;
  const RunObserver& observer_;
  sys::Descriptor log_;
  std::array<sys::Channel, 2> channels_;
  Keeper keeper_;
  Relay relay_;
  double began_ = sys::steady_seconds();
  double next_look_at_files_ = 0;
  std::optional<Outcome> stopped_;
  std::string buffer_;
};

/// The scheduler's verdict on an interactive job, if it ended the job itself.
std::optional<JobReport> verdict_on(const Scheduler& scheduler, const std::string& id) {
  const auto reports = ask_scheduler(scheduler, {{id}});
  for (const auto& report : reports.value_or(JobReports{})) {
    if (report.id == id && is_schedulers_doing(report.state)) return report;
  }
  return std::nullopt;
}

Outcome outcome_of(const Job& job, const Attempt& attempt, const StatusFile& file, const sys::Ending& ending) {
  std::optional<JobReport> verdict;
  if (job.script.scheduler != nullptr && !file.job_id.empty() && file.status != 0)
    verdict = verdict_on(*job.script.scheduler, file.job_id);
  Outcome outcome = judge(file, verdict);
  if (attempt.stopped()) {
    outcome = *attempt.stopped();
  } else if (!outcome.is_known() && file.attempts == 0 && !job.submit.argv.empty()) {
    outcome = {State::not_started, exit_status::failed,
               fmt::format("{} exited with status {}", job.submit.argv[0], ending.status())};
  } else if (!outcome.is_known() && file.stopped) {
    outcome = {State::cancelled, exit_status::cancelled, "its script was sent a signal"};
  } else if (!outcome.is_known() && (ending.status() != 0 || attempt.disk_failed())) {
    outcome = {ending.status() == 0 ? State::succeeded : State::failed, ending.status(),
               "by its script's status alone, since it recorded no end"};
  } else if (outcome.status == 0 && attempt.lost_output()) {
    outcome = {State::failed, exit_status::failed,
               "the program succeeded, but its output could not be written to ours"};
  }
  return outcome;
}

/// Runs the job, or one task of it, as many times as it asks to be.
Outcome run_task(const Job& job, const Record& record, std::optional<int> task, int seconds, sys::SignalQueue& signals,
                 const RunObserver& observer) {
  const std::string directory = task ? fmt::format("{}/{}", record.directory, *task) : record.directory;
  sys::make_directories(directory);
  Command command = job.submit.argv.empty() ? Command{.argv = {job.shell, record.directory + "/job.sh"}} : job.submit;
  if (task) command.env.set["LAUNCH_TASK"] = std::to_string(*task);
  while (true) {
    const double began = sys::steady_seconds();
    Attempt attempt(command, record, directory, seconds, signals, observer);
    const sys::Ending ending = attempt.run();
    const StatusFile file = read_status_file(directory);
    if (file.requeued && !attempt.stopped() && file.attempts < record.attempts) continue;
    Outcome outcome = outcome_of(job, attempt, file, ending);
    if (outcome.usage.elapsed_seconds == 0 && file.attempts > 0)
      outcome.usage.elapsed_seconds = sys::steady_seconds() - began;
    // The kernel has counted only what ran here.
    if (job.runs_here) outcome.usage = {sys::steady_seconds() - began, ending.cpu_seconds, ending.peak_memory_kib};
    return outcome;
  }
}

}  // namespace

sys::SignalQueue hold_signals() {
  std::vector<int> signals = sys::stop_signals();
  signals.push_back(SIGPIPE);
  return sys::SignalQueue(signals);
}

RunView run_attached(const Job& job, const RunIndex& index, Record record, int seconds, sys::SignalQueue& signals,
                     const RunObserver& observer) {
  if (record.array.empty()) record.outcome = run_task(job, record, std::nullopt, seconds, signals, observer);
  std::optional<Outcome> cancelled;
  for (const int task : record.array.indices()) {
    const Outcome outcome = cancelled ? *cancelled : run_task(job, record, task, seconds, signals, observer);
    if (outcome.state == State::cancelled) cancelled = {outcome.state, outcome.status, outcome.detail};
    fold_task(record.task_groups, task, outcome);
  }
  if (!record.array.empty()) record.outcome = judge_array(record.task_groups);
  try {
    index.save(record);
  } catch (const Error& error) {
    observer.warn(error.what());
  }
  return inquire(index, record);
}

}  // namespace launch
