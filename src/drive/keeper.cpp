#include "drive/keeper.hpp"

#include <csignal>

#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

constexpr double stop_grace_seconds = 3;
/// After SIGKILL. It is short, since nothing runs after the job and the user is waiting.
constexpr double stuck_patience_seconds = 3;
/// Any other order is the number of a signal for all processes.
constexpr char ask_first_process = 'a';

/// The keeper's side: waits for the job and all that it starts, and carries out the orders that come meanwhile.
class KeptJob {
 public:
  KeptJob(sys::Children& children, int first_pid, int orders_fd, sys::SignalQueue& signals)
      : children_(children), first_pid_(first_pid), orders_fd_(orders_fd), signals_(signals) {}

  /// Returns the status of the job's first process. One that it leaves behind is given up if it does not die of
  /// SIGKILL, as nvidia-smi may not when it is stuck in a driver.
  int run() {
    while (true) {
      reap();
      if (!children_.any_left()) {
        return status_;
      }
      if (children_.any_running() || children_.is_ending()) {
        obey(children_.longest_wait(-1));
      } else {
        end_leftovers();
      }
    }
  }

 private:
  void reap() {
    while (const auto ending = children_.reap()) {
      if (ending->pid == first_pid_) {
        status_ = ending->status();
        first_pid_ = 0;
      }
    }
  }

  void end_leftovers() {
    sys::await_filters([this](double seconds) {
      obey(seconds);
      return !children_.is_ending();
    });
    children_.end(SIGTERM, stop_grace_seconds);
  }

  /// Waits up to `seconds` for an order or a signal.
  void obey(double seconds) {
    for (const int ready : sys::wait_to_read({orders_fd_, signals_.fd()}, seconds)) {
      if (ready == 0) {
        take_orders();
      } else {
        signals_.next();
      }
    }
  }

  void take_orders() {
    const std::string_view orders = sys::read_some(orders_fd_, buffer_);
    if (orders.empty()) {
      orders_fd_ = -1;  // Our parent is gone.
      children_.end(SIGTERM, stop_grace_seconds);
    }
    for (const char order : orders) {
      if (order == ask_first_process) {
        children_.signal_child(first_pid_, SIGTERM);
      } else {
        children_.end(order, stop_grace_seconds);
      }
    }
  }

  sys::Children& children_;
  int first_pid_;  ///< 0 once it has ended.
  int orders_fd_;
  sys::SignalQueue& signals_;
  int status_ = exit_status::failed;
  std::string buffer_;
};

}  // namespace

// Under nohup the job must miss the SIGHUP that a closing shell sends to our group: Open MPI's mpirun acts on it
// anyway. Outside the foreground group it could not read a terminal.
Keeper::Keeper(const std::function<int()>& job, const sys::Streams& streams, bool may_leave_group)
    : has_own_group_(may_leave_group && sys::ignores_hangups() && !sys::is_terminal(0)),
      orders_(sys::open_channel()),
      done_(sys::open_channel()) {
  sys::adopt_orphans();
  pid_ = children_.fork([&] { return keep(job, streams); });
  done_.writer = {};
}

int Keeper::keep(const std::function<int()>& job, const sys::Streams& streams) {
  orders_.writer = {};
  sys::SignalQueue signals(sys::job_signals());
  sys::adopt_orphans();
  sys::Children processes(sys::Children::Reach::descendants, stuck_patience_seconds);
  const int first_pid = processes.fork([&] {
    done_.writer = {};
    if (has_own_group_) sys::leave_process_group();
    sys::redirect(streams);
    return job();
  });
  // The job stays in the caller's process group, for the terminal's input and signals. We leave it, to survive a KILL.
  sys::leave_process_group();
  return KeptJob(processes, first_pid, orders_.reader.get(), signals).run();
}

void Keeper::order(char what) { sys::write_all(orders_.writer.get(), {&what, 1}); }

void Keeper::stop(int signal) { order(static_cast<char>(signal)); }

void Keeper::ask_to_stop() { order(ask_first_process); }

sys::Ending Keeper::wait() {
  constexpr double exit_patience_seconds = 30;
  while (sys::wait_to_read({done_fd()}, -1).empty()) continue;
  // The keeper is exiting now, but closing a file on a lost mount can hold it up for good.
  children_.end(0, exit_patience_seconds);
  const sys::Ending ending = children_.await(pid_);
  if (ending.signal != 0) sys::kill_descendants();
  return ending;
}

}  // namespace launch
