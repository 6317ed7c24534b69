#include "drive/supervisor.hpp"

#include <fmt/core.h>

#include <cmath>
#include <csignal>
#include <cstring>

#include "base/units.hpp"
#include "sys/host.hpp"

namespace launch {

Supervisor::Supervisor(const Supervision& supervision, const std::function<int()>& job, sys::SignalQueue& signals,
                       const RunObserver& observer)
    : supervision_(supervision),
      signals_(signals),
      observer_(observer),
      channels_{sys::open_channel(supervision.shows_output && sys::is_terminal(1) && !observer.take_output),
                sys::open_channel(supervision.shows_output && sys::is_terminal(2))},
      keeper_(job, {-1, channels_[0].writer.get(), channels_[1].writer.get()}, supervision.ends_job),
      relay_(observer, [this] { return poll_signals(), !stopped_; }),
      began_(clock_.now()) {}

sys::Ending Supervisor::run() {
  const std::vector<int> fds = {channels_[0].reader.get(), channels_[1].reader.get(), supervision_.events_fd,
                                keeper_.done_fd(), signals_.fd()};
  for (bool done = false; !done;) {
    for (const int ready : sys::wait_to_read(fds, observer_.has_seen_enough ? 0.1 : sys::RunClock::tick_seconds)) {
      if (ready < 3) forward(ready);
      done = done || ready == 3;
    }
    // Also once the job is done: Ctrl-C may have ended it before we got to read our own copy.
    poll_signals();
    if (!done) stop_if_idle();
    if (!done && supervision_.tick) supervision_.tick();
  }
  note_silence();
  const sys::Ending ending = keeper_.wait();
  for (const int position : {0, 1, 2}) {
    while (forward(position)) continue;
  }
  return ending;
}

std::string Supervisor::lost_output() const {
  if (relay_.failure() != 0)
    return fmt::format("its output could not be written to ours: {}", std::strerror(relay_.failure()));
  const LogCopies* copies = supervision_.copies;
  if (copies != nullptr && !copies->failure().empty()) return "some of its output is missing: " + copies->failure();
  const LogWriter* log = supervision_.log;
  if (log == nullptr || log->failure().empty() || (supervision_.shows_output && !has_lost_only_copy_)) return "";
  return "some of its output is lost: " + log->failure();
}

bool Supervisor::forward(int position) {
  const int fd = position < 2 ? channels_.at(position).reader.get() : supervision_.events_fd;
  const std::string_view bytes = fd < 0 ? "" : sys::read_some(fd, buffer_);
  if (bytes.empty()) return false;
  position == 2 ? supervision_.take_events(bytes) : pass_on(position + 1, bytes);
  // Afterwards, since a reader that is slow to take the output is no fault of the job's.
  for (const sys::Signal& signal : signals_.take_waiting()) take_signal(signal);
  silence_.hear(clock_.now());
  return true;
}

void Supervisor::pass_on(int stream, std::string_view bytes) {
  LogWriter* log = supervision_.log;
  const bool is_kept = log == nullptr || log->write(stream, bytes);
  if (supervision_.copies != nullptr) supervision_.copies->write(stream, bytes);
  logged_bytes_ += size_of(bytes);
  if (!is_kept && !std::exchange(has_warned_of_log_, true))
    observer_.warn(log->failure() + (supervision_.shows_output ? "; the job goes on, and its output is only shown"
                                                               : "; the job goes on"));
  const bool is_shown = supervision_.shows_output && relay_.write(stream, bytes);
  has_lost_only_copy_ = has_lost_only_copy_ || (!is_kept && !is_shown);
}

/// It is recorded at once, since a scheduler that has begun to end the job may kill us next.
void Supervisor::note_silence() {
  if (silent_seconds_) return;
  silent_seconds_ = static_cast<int>(std::lround(silence_.before_stop(clock_.now())));
  if (*silent_seconds_ > 0 && supervision_.take_events) supervision_.take_events(event::silent(*silent_seconds_));
}

void Supervisor::stop_if_idle() {
  IdleWatch* watch = supervision_.idle_watch;
  // Once the silence has been noted, the job is ending for another reason.
  const auto text = watch == nullptr || silent_seconds_ ? std::nullopt : watch->poll(silence_.seconds(clock_.now()));
  if (!text) return;
  pass_on(2, *text);
  stop(SIGTERM, watch->outcome());
}

void Supervisor::stop(int signal, Outcome outcome) {
  if (stopped_) return;
  note_silence();
  stopped_ = std::move(outcome);
  keeper_.stop(signal);
}

void Supervisor::take_signal(const sys::Signal& signal) {
  clock_.notice(signal);
  // Any other is the program's to handle, and reaches it through its watcher or its process group.
  if (!signal.asks_to_stop()) return;
  if (!supervision_.ends_job && !signal.from_terminal) {
    if (!signal.ends_ranks()) return;
    note_silence();
    supervision_.take_events(event::milestone(Milestone::stopped));
    return keeper_.ask_to_stop();
  }
  // A second Ctrl-C means "now".
  if (stopped_ && signal.number == SIGINT && signal.from_terminal) keeper_.stop(SIGKILL);
  const bool job_has_it = signal.from_terminal && signal.number != SIGHUP && !keeper_.has_own_group();
  const std::string cause =
      was_cancelled(supervision_.run_directory) ? "launch cancel" : sys::signal_name(signal.number);
  stop(job_has_it ? 0 : signal.number, {State::cancelled, exit_status::signal_base + signal.number, "by " + cause});
}

void Supervisor::poll_signals() {
  for (const sys::Signal& signal : signals_.take_waiting()) take_signal(signal);
  if (relay_.failure() == EPIPE)
    stop(SIGTERM, {State::cancelled, exit_status::signal_base + SIGPIPE, "its output was closed"});
  const double now = clock_.now();
  if (const int seconds = supervision_.seconds; seconds > 0 && now >= began_ + seconds) {
    note_silence();
    stop(SIGTERM, {State::time_limit, exit_status::time_limit,
                   format_duration(seconds) + " is up; " + time_limit_advice(silent_seconds())});
  }
  if (!supervision_.ends_job || sys::steady_seconds() < next_look_at_files_) return;
  next_look_at_files_ = sys::steady_seconds() + 0.4;
  if (observer_.tick) observer_.tick();
  if (was_cancelled(supervision_.run_directory))
    stop(SIGTERM, {State::cancelled, exit_status::cancelled, "by launch cancel"});
  if (observer_.has_seen_enough && supervision_.has_started() && observer_.has_seen_enough())
    stop(SIGTERM, {State::cancelled, exit_status::cancelled, "at its deadline"});
}

}  // namespace launch
