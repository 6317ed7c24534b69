#include "sys/children.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "sys/descendants.hpp"
#include "sys/host.hpp"

namespace launch::sys {

int Children::fork(const std::function<int()>& body) {
  const int pid = fork_process();
  if (pid != 0) {
    return add(pid);
  }
  // A forked child must never return into its parent's code.
  try {
    leave(body());
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, fmt::format("launch: error: {}\n", error.what()));
    const auto* ours = dynamic_cast<const Error*>(&error);
    leave(ours != nullptr ? ours->status() : exit_status::failed);
  }
}

int Children::spawn(const Command& command, const Streams& streams) { return add(sys::spawn(command, streams)); }

int Children::spawn_tied(const Words& argv, const Streams& streams) { return add(sys::spawn_tied(argv, streams)); }

int Children::add(int pid) {
  running_.push_back(pid);
  any_left_ = true;
  return pid;
}

void Children::signal(int number) const {
  if (reach_ == Reach::descendants) {
    signal_descendants(number);
  } else if (reach_ == Reach::children) {
    for (const int pid : running_) {
      send_signal(pid, number);
    }
  } else if (any_running()) {
    signal_tree(running_, number);
  }
}

void Children::signal_child(int pid, int number) const {
  if (std::find(running_.begin(), running_.end(), pid) != running_.end()) {
    send_signal(pid, number);
  }
}

void Children::end(int number, double grace_seconds) {
  if (number != 0) {
    signal(number);
  }
  const double due = steady_seconds() + grace_seconds;
  kill_at_ = std::min(due, kill_at_.value_or(due));
}

void Children::kill() {
  end(0, 0);
  kill_if_due();
}

std::optional<Ending> Children::reap() {
  // The clock is read first, so that a child which ends while we are suspended or short of a CPU is not given up.
  const bool is_last_look = is_past_patience();
  bool none_left = false;
  const std::optional<Ending> ending = sys::reap(&none_left);
  any_left_ = !none_left;
  if (ending) {
    std::erase(running_, ending->pid);
    return ending;
  }
  if (none_left) {
    return any_running() ? std::optional(lose(running_.front())) : std::nullopt;
  }
  kill_if_due();
  if (!is_last_look) {
    return std::nullopt;
  }
  if (any_running()) {
    return give_up(running_.front());
  }
  any_left_ = false;
  return std::nullopt;
}

std::optional<Ending> Children::reap_own() {
  while (true) {
    const std::size_t before = running_.size();
    const std::optional<Ending> ending = reap();
    if (!ending || running_.size() < before) {
      return ending;
    }
  }
}

std::optional<Ending> Children::reap(int pid) {
  const bool is_last_look = is_past_patience();
  bool is_gone = false;
  if (const std::optional<Ending> ending = reap_child(pid, &is_gone)) {
    std::erase(running_, pid);
    return ending;
  }
  if (is_gone) {
    return lose(pid);
  }
  kill_if_due();
  return is_last_look ? std::optional(give_up(pid)) : std::nullopt;
}

Ending Children::await(int pid) {
  constexpr useconds_t longest_pause_microseconds = 10'000;
  for (useconds_t pause = 20;; pause = std::min(longest_pause_microseconds, 2 * pause)) {
    if (const std::optional<Ending> ending = reap(pid)) {
      return *ending;
    }
    usleep(pause);
  }
}

double Children::longest_wait(double seconds) const {
  constexpr double look_seconds = 0.1;
  if (!is_ending()) {
    return seconds;
  }
  return seconds < 0 ? look_seconds : std::min(seconds, look_seconds);
}

bool Children::is_past_patience() const { return give_up_at_ && steady_seconds() >= *give_up_at_; }

/// SIGKILL is sent again and again, since a process may fork while we look for its children.
void Children::kill_if_due() {
  constexpr double repeat_seconds = 0.01;
  if (!kill_at_ || steady_seconds() < *kill_at_) {
    return;
  }
  signal(SIGKILL);
  const double now = steady_seconds();
  kill_at_ = now + repeat_seconds;
  if (!give_up_at_) {
    give_up_at_ = now + patience_seconds_;
  }
}

Ending Children::give_up(int pid) {
  std::erase(running_, pid);
  return {.pid = pid, .signal = SIGKILL};
}

/// Something else has reaped it, so nothing shows that it succeeded.
Ending Children::lose(int pid) {
  std::erase(running_, pid);
  return {.pid = pid, .code = exit_status::failed};
}

}  // namespace launch::sys
