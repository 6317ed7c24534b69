#include "work/farm/task_try.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/units.hpp"
#include "sys/children.hpp"
#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/process_facts.hpp"

namespace launch {

WorkerSignals::WorkerSignals(const Farm& farm)
    : saving_(farm.signal.empty() ? 0 : sys::parse_warning_signal(farm.signal)),
      are_tasks_worlds_(farm.worlds != Worlds::none),
      queue_(sys::job_signals()),
      starter_(sys::parent_of_process(sys::parent_pid())) {
  sys::appear_to_catch(sys::job_signals());
}

void WorkerSignals::poll(int pid) {
  timing_.look(sys::steady_seconds());
  for (const sys::Signal& signal : queue_.take_waiting()) {
    clock_.notice(signal);
    if (signal.number != SIGCHLD) take(signal, pid);
  }
}

void WorkerSignals::take(const sys::Signal& signal, int pid) {
  if (signal.number == SIGCONT) {
    timing_.notice_continue(sys::steady_seconds());
  } else if (signal.sender == sys::parent_pid() && !signal.is_passed_on) {
    // Our watcher says that time is running out. Tasks that are worlds hear that from their own watchers.
    if (!std::exchange(is_warned_, true) && pid != 0 && !are_tasks_worlds_) sys::signal_handlers(pid, signal.number);
  } else if (signal.asks_to_stop()) {
    if (stop_signal_ != 0) return;
    stop_signal_ = signal.number;
    if (pid == 0) return;
    if (signal.is_passed_on) return missed_.pass_on(signal, pid);
    sys::signal_descendants(signal.number);
  } else {
    if (signal.number == saving_) was_asked_to_save_ = true;
    if (pid != 0) missed_.pass_on(signal, pid);
  }
}

void WorkerSignals::notice(const WorldEnding& ending) {
  if (ending.was_stopped && stop_signal_ == 0 && !is_warned_) stop_signal_ = SIGTERM;
  if (!ending.was_warned || saving_ == 0) return;
  was_asked_to_save_ = true;
  // If time is running out, our own watcher is about to say so.
  timing_.notice_continue(sys::steady_seconds());
  await_stop();
}

void WorkerSignals::await_stop() {
  starter_.await_signals();
  for (poll(0); !is_ending() && timing_.expects_stop(); poll(0)) sys::wait_to_read({fd()}, 0.05);
}

TaskEvent TaskTry::run(const std::function<int(const sys::Streams&)>& start, int seconds) {
  static const sys::Descriptor nothing = sys::open_to_read("/dev/null");
  journal_.add(event_);
  const double began = signals_.now();
  int pid = 0;
  try {
    pid = start({.input = nothing.get(),
                 .output = channels_[0].writer.get(),
                 .errors = channels_[1].writer.get(),
                 .has_own_group = true});
  } catch (const Error& error) {
    add_output(2, fmt::format("launch: {}; {}\n", error.what(), error.way_out()));
    event_.status = error.status();
  }
  if (pid != 0) {
    const sys::Ending ending = watch(pid, seconds);
    event_.status = ending.status();
    event_.peak_memory_kib = ending.peak_memory_kib;
  }
  event_.milliseconds = std::max<std::int64_t>(0, static_cast<std::int64_t>(1000 * (signals_.now() - began)));
  write_output();
  signals_.await_stop();
  event_.kind = TaskEvent::ended;
  return event_;
}

sys::Ending TaskTry::watch(int pid, int seconds) {
  constexpr double grace_seconds = 3;
  sys::Children children(sys::Children::Reach::descendants, sys::program_patience_seconds);
  children.add(pid);
  const double began = signals_.now();
  next_announcement_ = began + 0.2;
  bool is_late = false;
  std::optional<sys::Ending> ending;
  while (true) {
    const double release_in = queue_.release_if_slow();
    wait(pid, children.longest_wait(release_in > 0 ? std::min(release_in, 0.2) : 0.2));
    ending = children.reap_own();
    if (ending) break;
    // The grace time is counted here, on a clock that stands still while the job is suspended.
    const double now = signals_.now();
    if (is_late && now >= began + seconds + grace_seconds) {
      children.kill();
    } else if (!is_late && seconds > 0 && now >= began + seconds) {
      is_late = true;
      children.signal(SIGTERM);
    }
    announce_output(now, now - began);
  }
  signals_.await_savers([this](double pause) { wait(0, pause); });
  finish_leftovers(!is_late, *ending);
  for (const int stream : {1, 2}) {
    while (take_output(stream)) continue;
  }
  if (!is_late) return explained(*ending);
  add_output(2, fmt::format("launch: task {} reached its --task-time of {}\n", event_.task, format_duration(seconds)));
  return {.code = exit_status::time_limit, .peak_memory_kib = ending->peak_memory_kib};
}

void TaskTry::announce_output(double now, double run_seconds) {
  const bool has_news = !held_.empty() || event_.output_end != announced_end_;
  if (now < next_announcement_ || !has_news) return;
  // A long task does it seldom, since each time adds a line to the journal.
  next_announcement_ = now + std::clamp(run_seconds / 20, 0.2, 10.0);
  write_output();
  announced_end_ = event_.output_end;
  journal_.add({TaskEvent::printed, event_.task, announced_end_});
}

void TaskTry::finish_leftovers(bool is_in_time, sys::Ending& ending) {
  sys::Leftovers leftovers(scope_);
  bool none_left = false;
  while (leftovers.reap(&none_left)) continue;
  const auto pause = [this](double seconds) {
    wait(0, seconds);
    return !signals_.is_ending();
  };
  const bool has_succeeded = is_in_time && ending.status() == 0 && !signals_.is_ending();
  const auto fault = leftovers.finish(pause, has_succeeded);
  if (fault && has_succeeded && !signals_.is_ending()) {
    add_output(2, fmt::format("launch: task {} {}\n", event_.task, fault->text));
    ending.code = fault->status;
  }
  // They must not keep the slot's cores or GPU from the next task.
  if (!none_left) sys::kill_descendants();
}

sys::Ending TaskTry::explained(const sys::Ending& ending) {
  if (ending.status() == exit_status::signal_base + SIGPIPE) {
    add_output(
        2, fmt::format(
               "launch: in task {}, a command was cut off (SIGPIPE): a later stage of its pipe, such as head, stopped "
               "reading before it had finished. If that is meant, write {{ COMMAND || true; }} | head\n",
               event_.task));
  }
  return ending;
}

void TaskTry::wait(int pid, double seconds) {
  const std::vector<int> ready =
      sys::wait_to_read({channels_[0].reader.get(), channels_[1].reader.get(), signals_.fd()}, seconds);
  guard_.keep_alive();
  for (const int position : ready) {
    if (position < 2) take_output(position + 1);
  }
  signals_.poll(pid);
}

bool TaskTry::take_output(int stream) {
  static std::string buffer;
  const std::string_view bytes = sys::read_some(channels_.at(stream - 1).reader.get(), buffer);
  if (!bytes.empty()) add_output(stream, bytes);
  return !bytes.empty();
}

void TaskTry::add_output(int stream, std::string_view bytes) {
  constexpr std::size_t piece_bytes = 1 << 18;
  if (stream != held_stream_) write_output();
  held_stream_ = stream;
  held_ += bytes;
  if (held_.size() >= piece_bytes) write_output();
}

void TaskTry::write_output() {
  if (!held_.empty()) event_.output_end = journal_.add_output(event_.output_end, held_stream_, held_);
  held_.clear();
}

}  // namespace launch
