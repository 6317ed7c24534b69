#include "drive/keeper.hpp"

#include <fmt/core.h>

#include <csignal>

#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

constexpr double stop_grace_seconds = 3;
/// Any other order is the number of a signal for all processes.
constexpr char ask_first_process = 'a';

/// A forked child must never return into its parent's code.
[[noreturn]] void run_as_child(const std::function<int()>& body) {
  try {
    sys::leave(body());
  } catch (const std::exception& error) {
    sys::write_all(2, fmt::format("launch: error: {}\n", error.what()));
    const auto* ours = dynamic_cast<const Error*>(&error);
    sys::leave(ours != nullptr ? ours->status() : exit_status::failed);
  }
}

int keep(int pid, int orders, sys::SignalQueue& signals) {
  int status = exit_status::failed;
  std::optional<double> kill_at;
  const auto stop = [&](int signal) {
    if (signal != 0) sys::signal_descendants(signal);
    if (!kill_at) kill_at = sys::steady_seconds() + stop_grace_seconds;
  };
  std::string buffer;
  const auto obey = [&](double seconds) {
    for (const int ready : sys::wait_to_read({orders, signals.fd()}, seconds)) {
      if (ready == 1) {
        signals.next();
        continue;
      }
      const std::string_view received = sys::read_some(orders, buffer);
      for (const char order : received) order == ask_first_process ? void(sys::send_signal(pid, SIGTERM)) : stop(order);
      if (!received.empty()) continue;
      orders = -1;  // Our parent is gone.
      stop(SIGTERM);
    }
    return !kill_at;
  };
  while (true) {
    bool none_left = false;
    bool has_ended = false;
    while (const auto ending = sys::reap(&none_left)) {
      if (ending->pid == pid) status = ending->status();
      has_ended = has_ended || ending->pid == pid;
    }
    if (none_left) return status;
    if (has_ended) pid = 0;
    if (has_ended && !kill_at) {
      sys::await_filters(obey);
      stop(SIGTERM);
      continue;
    }
    // A process that is stuck in a driver, as nvidia-smi can be, does not die of SIGKILL.
    if (kill_at && pid == 0 && sys::steady_seconds() >= *kill_at + stop_grace_seconds) return status;
    if (kill_at && sys::steady_seconds() >= *kill_at) sys::signal_descendants(SIGKILL);
    obey(kill_at ? 0.1 : -1);
  }
}

}  // namespace

// Under nohup the job must miss the SIGHUP that a closing shell sends to our group: Open MPI's mpirun acts on it
// anyway. Outside the foreground group it could not read a terminal.
Keeper::Keeper(const std::function<int()>& job, const sys::Streams& streams, bool may_leave_group)
    : has_own_group_(may_leave_group && sys::ignores_hangups() && !sys::is_terminal(0)),
      orders_(sys::open_channel()),
      done_(sys::open_channel()) {
  sys::adopt_orphans();
  pid_ = sys::fork_process();
  if (pid_ != 0) {
    done_.writer = {};
    return;
  }
  run_as_child([&] {
    orders_.writer = {};
    sys::SignalQueue signals(sys::job_signals());
    sys::adopt_orphans();
    const int pid = sys::fork_process();
    if (pid == 0) {
      done_.writer = {};
      if (has_own_group_) sys::leave_process_group();
      sys::redirect(streams);
      run_as_child(job);
    }
    // The job stays in the caller's process group, for the terminal's input and signals. We leave it, to survive a
    // KILL.
    sys::leave_process_group();
    return keep(pid, orders_.reader.get(), signals);
  });
}

void Keeper::order(char what) { sys::write_all(orders_.writer.get(), {&what, 1}); }

void Keeper::stop(int signal) { order(static_cast<char>(signal)); }

void Keeper::ask_to_stop() { order(ask_first_process); }

sys::Ending Keeper::wait() const {
  const sys::Ending ending = sys::wait_for(pid_);
  if (ending.signal != 0) sys::kill_descendants();
  return ending;
}

}  // namespace launch
