#include "keeper.hpp"

#include <csignal>

#include "launch/sys/descendants.hpp"
#include "launch/sys/host.hpp"
#include "launch/sys/signals.hpp"

namespace launch {
namespace {

constexpr double grace_seconds = 3;

int keep(const Command& command, const sys::Streams& streams, int orders) {
  sys::SignalQueue signals(sys::job_signals());
  sys::adopt_orphans();
  // The job stays in the caller's process group, for the terminal's input and signals. We leave it, to survive a KILL.
  const int pid = sys::spawn(command, streams);
  sys::leave_process_group();

  int status = exit_status::failed;
  std::optional<double> kill_at;
  const auto stop = [&](int signal) {
    if (signal != 0) sys::signal_descendants(signal);
    if (!kill_at) kill_at = sys::steady_seconds() + grace_seconds;
  };
  std::string buffer;
  while (true) {
    bool none_left = false;
    bool has_ended = false;
    while (const auto ending = sys::reap(&none_left)) {
      if (ending->pid == pid) status = ending->status();
      has_ended = has_ended || ending->pid == pid;
    }
    if (none_left) return status;
    if (has_ended && !kill_at) stop(SIGTERM);
    if (kill_at && sys::steady_seconds() >= *kill_at) sys::signal_descendants(SIGKILL);
    for (const int ready : sys::wait_to_read({orders, signals.fd()}, kill_at ? 0.1 : -1)) {
      if (ready == 1) {
        signals.next();
        continue;
      }
      const std::string_view received = sys::read_some(orders, buffer);
      for (const char signal : received) stop(signal);
      if (!received.empty()) continue;
      orders = -1;  // Our parent is gone.
      stop(SIGTERM);
    }
  }
}

}  // namespace

Keeper::Keeper(const Command& command, const sys::Streams& streams)
    : orders_(sys::open_channel()), done_(sys::open_channel()), pid_(sys::fork_process()) {
  if (pid_ != 0) {
    done_.writer = {};
    return;
  }
  orders_.writer = {};
  try {
    sys::leave(keep(command, streams, orders_.reader.get()));
  } catch (const Error&) {
    sys::leave(exit_status::failed);
  }
}

void Keeper::stop(int signal) {
  const char order = static_cast<char>(signal);
  sys::write_all(orders_.writer.get(), {&order, 1});
}

}  // namespace launch
