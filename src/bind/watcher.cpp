#include "watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "launch/sys/descendants.hpp"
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
    // A program that starts after the warning was due needs a moment to set its handler.
    const auto now = static_cast<double>(sys::now_seconds());
    const double warning = end - setup.lead_seconds;
    due_.emplace_back(warning > now ? warning : now + std::min(5.0, (end - now) / 2),
                      sys::parse_warning_signal(setup.signal));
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
      if (next_ == 0) {
        sys::signal_handlers(pid, due_[next_].second);
      } else {
        sys::signal_descendants(due_[next_].second);
      }
    }
    return -1;
  }

  bool has_warned() const { return next_ > 0; }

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
      told_to_stop_ = told_to_stop_ || signal->ends_ranks();
    }
    do {
      ending = sys::reap();
    } while (ending && ending->pid != pid);
  }
  // Told of a failure, the starter would end the ranks that are still saving. The job script reads our record.
  if (alarms.has_warned() && ending->status() != 0 && !told_to_stop_) {
    record(*ending);
    if (!sys::read_line(setup_.failure_file).empty()) return 0;
  }
  return end_as(*ending);
}

int Watcher::end_as(const sys::Ending& ending) {
  if (ending.status() == 0) return 0;
  record(ending);
  if (ending.signal != 0) sys::die_by(ending.signal);
  // Hydra 4.0 lets the other ranks run on after one exits with an error, unless a signal ended it.
  if (under_hydra_) sys::die_by(SIGKILL);
  return ending.status();
}

void Watcher::record(const sys::Ending& ending) const {
  // A rank that was stopped from outside is not the cause, whatever status it ends with.
  if (told_to_stop_) return;
  const std::string cause = ending.signal != 0 ? replace_all(sys::signal_name(ending.signal), " ", "-") : "-";
  sys::create_exclusively(setup_.failure_file,
                          fmt::format("{} {} {} {}\n", ending.status(), rank_, sys::host_name(), cause));
}

}  // namespace launch
