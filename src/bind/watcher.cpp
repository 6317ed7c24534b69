#include "watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "launch/sys/host.hpp"
#include "launch/sys/process.hpp"
#include "launch/sys/signals.hpp"

namespace launch {
namespace {

/// Signals that are due to the program, at times in seconds since the epoch.
class Alarms {
 public:
  explicit Alarms(const WatchSetup& setup) : setup_(setup) {
    const auto deadline = decimal(setup.deadline);
    if (setup.signal.empty() || !deadline) return;
    const auto end = static_cast<double>(*deadline);
    due_.emplace_back(end - setup.lead_seconds, sys::parse_warning_signal(setup.signal));
    if (!setup.stop_at_deadline) return;
    const double margin = std::min(20.0, setup.lead_seconds / 2.0);
    due_.emplace_back(end - margin, SIGTERM);
    due_.emplace_back(end - margin / 2, SIGKILL);
  }

  /// Sends what is due, and returns the seconds until the next; negative where there is none.
  double ring(int pid) {
    for (; next_ < due_.size(); ++next_) {
      const double left = due_[next_].first - static_cast<double>(sys::now_microseconds()) / 1e6;
      if (left > 0) return left;
      sys::create_exclusively(sys::parent_of(setup_.failure_file) + "/failed.warned", "");
      sys::send_signal(pid, due_[next_].second);
    }
    return -1;
  }

  bool stopped_it() const { return next_ > 1; }

 private:
  const WatchSetup& setup_;
  std::vector<std::pair<double, int>> due_;
  std::size_t next_ = 0;
};

}  // namespace

int watch(const WatchSetup& setup, const std::string& rank, bool hydra, const std::function<void()>& become_program) {
  Alarms alarms(setup);
  sys::SignalQueue signals(sys::job_signals());
  const int pid = sys::fork_process(/*tied=*/true);
  if (pid == 0) become_program();

  bool told_to_stop = false;
  std::optional<sys::Ending> ending;
  while (!ending || ending->pid != pid) {
    for (auto signal = signals.next(alarms.ring(pid)); signal; signal = signals.next()) {
      told_to_stop = told_to_stop || signal->number == SIGTERM || signal->number == SIGINT || signal->number == SIGHUP;
    }
    do {
      ending = sys::reap();
    } while (ending && ending->pid != pid);
  }
  const int status = alarms.stopped_it() ? exit_status::time_limit : ending->status();
  if (status == 0) return 0;
  // A rank that was stopped from outside is not the cause, whatever status it ends with.
  if (!told_to_stop) {
    const std::string cause = alarms.stopped_it()   ? "deadline"
                              : ending->signal != 0 ? sys::signal_name(ending->signal)
                                                    : "-";
    sys::create_exclusively(setup.failure_file,
                            fmt::format("{} {} {} {}\n", status, rank, sys::host_name(), replace_all(cause, " ", "-")));
  }
  if (ending->signal != 0) sys::die_by(ending->signal);
  // Hydra 4.0 lets the other ranks run on after one exits with an error, unless a signal ended it.
  if (hydra) sys::die_by(SIGKILL);
  return status;
}

}  // namespace launch
