#include "sys/run_clock.hpp"

#include <csignal>

#include "sys/host.hpp"

namespace launch::sys {

void RunClock::notice(const Signal& signal) {
  // SIGSTOP cannot be seen, but the gap before SIGCONT can.
  if (signal.number != SIGCONT || last_seen_ == 0) return;
  const double gap = steady_seconds() - last_seen_;
  if (gap > 2 * tick_seconds) suspended_seconds_ += gap - tick_seconds;
  last_seen_ += gap;
}

double RunClock::now() {
  // We may have been suspended since our owner last read its signals.
  if (is_waiting(SIGCONT)) notice({SIGCONT});
  last_seen_ = steady_seconds();
  return epoch_seconds() - suspended_seconds_;
}

}  // namespace launch::sys
