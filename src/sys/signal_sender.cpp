#include "sys/signal_sender.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/host.hpp"
#include "sys/signals.hpp"
#include "sys/stat_fields.hpp"

namespace launch::sys {

SignalSender::SignalSender(int pid) : pid_(pid), lasting_threads_(threads()) {}

std::vector<int> SignalSender::threads() const { return numbered_entries(fmt::format("/proc/{}/task", pid_)); }

bool SignalSender::is_running(int thread) const {
  return is_ready(stat_fields(fmt::format("{}/task/{}", pid_, thread)));
}

void SignalSender::await_signals() {
  constexpr double patience_seconds = 10;
  // A farm calls this for every task, and its local starter has no threads.
  if (lasting_threads_.size() < 2) return;

  for (const int thread : threads()) {
    if (std::find(lasting_threads_.begin(), lasting_threads_.end(), thread) != lasting_threads_.end()) continue;
    const double give_up_at = steady_seconds() + patience_seconds;
    while (is_running(thread) && steady_seconds() < give_up_at) wait_to_read({}, 0.002);
    if (steady_seconds() >= give_up_at) lasting_threads_.push_back(thread);
  }
}

}  // namespace launch::sys
