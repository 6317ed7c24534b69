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

Watcher::Watcher(const WatchSetup& setup, std::string rank, bool under_hydra)
    : setup_(setup), rank_(std::move(rank)), under_hydra_(under_hydra), signals_(sys::job_signals()) {}

int Watcher::watch(int pid) {
  Alarms alarms(setup_);
  std::optional<sys::Ending> ending;
  while (!ending || ending->pid != pid) {
    for (auto signal = signals_.next(alarms.ring(pid)); signal; signal = signals_.next()) {
      told_to_stop_ =
          told_to_stop_ || signal->number == SIGTERM || signal->number == SIGINT || signal->number == SIGHUP;
    }
    do {
      ending = sys::reap();
    } while (ending && ending->pid != pid);
  }
  if (alarms.stopped_it()) record(exit_status::time_limit, "deadline");
  return end_as(alarms.stopped_it() ? sys::Ending{.code = exit_status::time_limit} : *ending);
}

int Watcher::end_as(const sys::Ending& ending) {
  if (ending.status() == 0) return 0;
  record(ending.status(), ending.signal != 0 ? replace_all(sys::signal_name(ending.signal), " ", "-") : "-");
  if (ending.signal != 0) sys::die_by(ending.signal);
  // Hydra 4.0 lets the other ranks run on after one exits with an error, unless a signal ended it.
  if (under_hydra_) sys::die_by(SIGKILL);
  return ending.status();
}

void Watcher::record(int status, const std::string& cause) const {
  // A rank that was stopped from outside is not the cause, whatever status it ends with.
  if (told_to_stop_) return;
  sys::create_exclusively(setup_.failure_file, fmt::format("{} {} {} {}\n", status, rank_, sys::host_name(), cause));
}

}  // namespace launch
