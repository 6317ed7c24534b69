#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "runs/inquiry.hpp"
#include "runs/run.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

std::size_t count_tasks(const RunView& view, bool have_ended) {
  std::size_t tasks = 0;
  for (const auto& group : view.task_groups) {
    if (is_final(group.outcome.state) == have_ended) tasks += group.tasks.size();
  }
  return tasks;
}

void require_written(const Relay& relay) {
  errno = relay.failure();
  if (errno != 0) throw sys::system_error("write the output", "check where it goes", exit_status::failed);
}

class Follower {
 public:
  Follower(const RunIndex& index, const Record& record, int file_wait_seconds, sys::SignalQueue& signals,
           const RunObserver& observer)
      : index_(index),
        history_(history_of(record)),
        file_wait_(file_wait_seconds),
        signals_(signals),
        observer_(observer),
        relay_(observer, [this] { return !is_interrupted(0); }),
        output_(history_.output(record, std::nullopt)),
        polls_(record.min_poll_seconds, history_.has_own_account()),
        view_{.record = record, .state = State::pending} {
    if (observer.last_lines && observer.wants_output) output_->keep_last(*observer.last_lines);
  }

  Followed run() {
    while (true) {
      // Listing a directory makes NFS forget that it found no such file there.
      if (history_.has_one_log(view_.record)) sys::list_directory(view_.record.directory);
      const bool had_output = pump();
      const double now = sys::steady_seconds();
      if (read_files() || had_output) last_activity_ = now;
      update_view(now);
      if (is_finished(now)) return finish();
      give_up_if_unanswered(now);
      cancel_if_seen_enough();
      if (is_time_to_leave(now)) return leave();

      const double pause_seconds = had_output ? 0 : std::clamp((now - last_activity_) / 10, 0.05, longest_pause(now));
      if (is_interrupted(pause_seconds)) return leave();
    }
  }

 private:
  void update_view(double now) {
    const bool is_settled = view_.outcome && view_.record.outcome;
    if (!is_settled && (!view_.record.batch || polls_.is_due(now))) ask();
    view_.task_counts = history_.progress(view_.record);
    if (observer_.progress && !view_.outcome) observer_.progress(view_);
  }

  double longest_pause(double now) const { return std::clamp(observer_.leaves_at.value_or(now + 1) - now, 0.05, 1.0); }

  /// The last answer may be a minute old, so the scheduler is first asked once more, if the site allows that.
  bool is_time_to_leave(double now) {
    if (!observer_.leaves_at || now < *observer_.leaves_at) return false;
    polls_.hurry();
    return std::exchange(has_had_last_look_, true) || !polls_.is_due(now);
  }

  void cancel_if_seen_enough() {
    const bool may_cancel = observer_.has_seen_enough && view_.status_file.attempts > 0 && !has_cancelled_;
    if (!may_cancel || !observer_.has_seen_enough()) return;
    has_cancelled_ = true;
    cancel_run(index_, view_.record);
  }

  Followed leave() {
    if (is_to_cancel_) return {end_job()};
    view_.outcome.reset();
    return {view_, signal_, by_key_};
  }

  Followed finish() {
    while (pump() && !is_interrupted(0)) continue;
    if (lacks_output()) miss_output();
    if (view_.record.batch && !view_.status_file.status && view_.outcome->status != 0) show_schedulers_words();
    if (const int failure = relay_.failure(); failure != 0) {
      const int status = failure == EPIPE ? exit_status::signal_base + SIGPIPE : exit_status::failed;
      const std::string detail =
          fmt::format("the job succeeded, but its output could not be written to ours: {}", std::strerror(failure));
      view_.outcome = spoiled(*view_.outcome, {State::failed, status, detail});
    }
    return {view_, 0};
  }

  bool pump() {
    return observer_.wants_output && output_->pump([this](int stream, std::string_view bytes) {
      relay_.write(observer_.merges_streams ? 1 : stream, bytes);
    });
  }

  /// Whoever reads our output must not take a part of it for the whole.
  void miss_output() {
    const std::string fact =
        fmt::format("{}/out.txt has not all arrived after {} s", view_.record.directory, file_wait_);
    Outcome& outcome = *view_.outcome;
    if (outcome.status != 0) return observer_.warn(fact);
    outcome = spoiled(outcome, {State::failed, exit_status::failed,
                                "the job succeeded, but " + fact + "; launch logs shows it once it has"});
  }

  /// Cancels the job, and waits a little for it to end: our caller may start the same again as soon as we exit.
  RunView end_job() {
    constexpr double patience_seconds = 10;
    view_ = cancel_run(index_, view_.record);
    polls_.hurry();
    const double end = sys::steady_seconds() + patience_seconds;
    while (!view_.outcome && sys::steady_seconds() < end) {
      signals_.next(0.05);
      if (polls_.is_due(sys::steady_seconds())) ask();
    }
    pump();
    const Usage usage = view_.outcome ? view_.outcome->usage : Usage{};
    view_.outcome = {State::cancelled, exit_status::signal_base + signal_,
                     fmt::format("launch got {}", sys::signal_name(signal_)), usage};
    return view_;
  }

  /// Where the driver recorded no end, the scheduler's own output may say why.
  void show_schedulers_words() {
    constexpr int most_lines = 10;
    const std::string text = sys::try_read(view_.record.directory + "/" + scheduler_output_file).value_or("");
    const Words lines = split(trim(text), '\n');
    if (!trim(text).empty())
      relay_.write(2, join({lines.end() - std::min(most_lines, size_of(lines)), lines.end()}, "\n") + "\n");
  }

  bool is_interrupted(double wait_seconds) {
    for (auto signal = signals_.next(wait_seconds); signal; signal = signals_.next()) {
      if (!signal->asks_to_stop() || signal_ != 0) continue;
      signal_ = signal->number;
      by_key_ = signal->from_terminal && signal_ == SIGINT;
      is_to_cancel_ = observer_.cancels_job && observer_.cancels_job(*signal);
    }
    if (relay_.failure() != 0 && signal_ == 0) signal_ = SIGPIPE;
    return signal_ != 0;
  }

  /// Says whether the job's files have changed. Polls the scheduler sooner if they show that the job is ending.
  bool read_files() {
    const StatusFile file = read_status_file(view_.record.directory);
    const auto signs = std::tuple{file.status.has_value(), file.stopped || file.has_lost_driver, file.requeued,
                                  was_cancelled(view_.record.directory)};
    const bool has_news = signs != signs_ || file.attempts != view_.status_file.attempts;
    if (signs != signs_) polls_.hurry();
    signs_ = signs;
    if (file.attempts > view_.status_file.attempts && !view_.outcome) {
      view_.state = State::running;
      if (view_.scheduler_answered) view_.reason = view_.expected_start = "";
    }
    view_.status_file = file;
    return has_news;
  }

  void ask() {
    RunView fresh = inquire(index_, view_.record);
    polls_.asked(sys::steady_seconds());
    // Near the end of an array, the rest is likely to follow soon.
    const bool has_progressed = count_tasks(fresh, true) > count_tasks(view_, true);
    if (has_progressed && count_tasks(fresh, false) < 8) polls_.hurry();
    if (!fresh.complaint.empty() && !std::exchange(has_complained_, true)) observer_.warn(fresh.complaint);
    view_ = std::move(fresh);
  }

  /// Only the job's files can end a wait that the scheduler does not answer, and a job that is killed leaves none.
  void give_up_if_unanswered(double now) {
    if (view_.scheduler_answered) answered_at_ = now;
    const StatusFile& file = view_.status_file;
    const bool is_ending = file.stopped || std::get<3>(signs_);
    const double patience = std::max(1, file_wait_) * (is_ending ? 1.0 : view_.is_outage ? 100 : 10);
    const double limit_seconds = 60.0 * (view_.record.minutes > 0 ? view_.record.minutes : 24 * 60);
    const bool may_be_running =
        !is_ending && file.attempts > 0 && sys::epoch_seconds() < file.started + limit_seconds + patience;
    if (now < answered_at_ + patience || may_be_running || (file.status && history_.has_own_account())) return;
    throw Error(
        fmt::format("cannot tell what has become of {}: {}", run_name(view_.record), view_.reason),
        fmt::format("it may still be queued or running; come back with: launch wait {}", run_word(view_.record)),
        std::get<3>(signs_) ? exit_status::cancelled : exit_status::failed);
  }

  bool lacks_output() const {
    if (!observer_.wants_output || !view_.record.batch || !history_.has_one_log(view_.record)) return false;
    return output_->lacks(view_.status_file);
  }

  bool is_finished(double now) {
    const StatusFile& file = view_.status_file;
    // After a failure, as when a node is lost, the scheduler may yet start another attempt.
    const bool may_run_again = view_.record.attempts > file.attempts && file.status != 0 && view_.scheduler_state;
    if (!view_.outcome && (!file.status || may_run_again)) {
      ending_since_.reset();
      return false;
    }
    if (!ending_since_) ending_since_ = now;
    const bool waited_enough = now >= *ending_since_ + file_wait_;
    if (lacks_output() && !waited_enough) return false;
    if (view_.outcome) {
      // Not stored means that a file is still missing, or that the scheduler has not confirmed it.
      const bool confirmed = view_.record.outcome || !view_.record.batch ||
                             (view_.scheduler_answered && !view_.scheduler_state && view_.outcome->is_known());
      // A scheduler may need a moment to show a new job.
      const bool has_nothing_to_await =
          !history_.may_have_late_files(view_.record) && sys::now_seconds() > view_.record.created + file_wait_;
      return confirmed || waited_enough || has_nothing_to_await;
    }
    if (!history_.has_own_account()) return false;
    // The job says that it has ended. A scheduler that is slow to agree, or may not be asked so soon, does not hold us.
    if (!waited_enough && polls_.next() < *ending_since_ + file_wait_) return false;
    view_.outcome = judge(file, std::nullopt);
    view_.state = view_.outcome->state;
    return true;
  }

  const RunIndex& index_;
  const History& history_;
  int file_wait_;
  sys::SignalQueue& signals_;
  const RunObserver& observer_;
  Relay relay_;
  std::unique_ptr<RunOutput> output_;
  PollSchedule polls_;
  RunView view_;
  std::tuple<bool, bool, bool, bool> signs_;
  std::optional<double> ending_since_;
  double last_activity_ = sys::steady_seconds();
  double answered_at_ = sys::steady_seconds();
  bool has_complained_ = false;
  bool has_cancelled_ = false;
  bool has_had_last_look_ = false;
  int signal_ = 0;
  bool by_key_ = false;
  bool is_to_cancel_ = false;
};

}  // namespace

void PollSchedule::asked(double now) {
  last_ = now;
  interval_ = has_signs_ ? std::min(interval_ * 1.6, 60.0) : std::min(interval_ * 1.2, 30.0);
}

Followed follow(const RunIndex& index, const Record& record, int file_wait_seconds, sys::SignalQueue& signals,
                const RunObserver& observer) {
  return Follower(index, record, file_wait_seconds, signals, observer).run();
}

void print_logs(const Record& record, std::optional<int> last_lines) {
  const RunObserver everyone;
  Relay relay(everyone, {});
  const History& history = history_of(record);
  print_output(*history.output(record, std::nullopt), last_lines, relay);
  for (const int task : history.separate_tasks(record)) {
    const std::unique_ptr<RunOutput> output = history.output(record, task);
    if (!output->exists()) continue;
    relay.write(1, fmt::format("==> task {} <==\n", task));
    print_output(*output, last_lines, relay);
  }
  require_written(relay);
}

void print_task_logs(const TaskHistory& tasks, const RunView& view, const LogChoice& choice) {
  const RunObserver everyone;
  Relay relay(everyone, {});
  tasks.print_logs(view, choice, relay);
  require_written(relay);
}

}  // namespace launch
