#include <csignal>
#include <set>

#include "launch/drive/local_ranks.hpp"
#include "launch/sys/descendants.hpp"
#include "launch/sys/host.hpp"
#include "launch/sys/process.hpp"
#include "launch/sys/signals.hpp"

namespace launch {

int fork_ranks(int ranks, const Words& command) {
  constexpr double rank_grace_seconds = 2;
  sys::SignalQueue signals(sys::job_signals());
  sys::adopt_orphans();
  const sys::Descriptor nothing = sys::open_to_read("/dev/null");
  std::set<int> running;
  try {
    for (int rank = 0; rank < ranks; ++rank) {
      const std::string number = std::to_string(rank);
      const std::string size = std::to_string(ranks);
      const Environment identity = {
          {"LAUNCH_RANK", number}, {"LAUNCH_LOCAL_RANK", number}, {"LAUNCH_SIZE", size}, {"LAUNCH_LOCAL_SIZE", size}};
      running.insert(sys::spawn({command, {identity, {}}}, {.input = rank == 0 ? -1 : nothing.get()}));
    }
  } catch (const Error&) {
    sys::signal_descendants(SIGKILL);
    throw;
  }

  int status = 0;
  double kill_at = -1;
  while (true) {
    while (const auto ending = sys::reap()) {
      if (running.erase(ending->pid) == 0 || ending->status() == 0 || status != 0) continue;
      status = ending->status();
      // A signal from outside has reached every rank already, and each may be busy with it.
      if (kill_at >= 0) continue;
      sys::signal_descendants(SIGTERM);
      kill_at = sys::steady_seconds() + rank_grace_seconds;
    }
    if (running.empty()) break;
    if (kill_at >= 0 && sys::steady_seconds() >= kill_at) sys::signal_descendants(SIGKILL);
    const auto signal = signals.next(kill_at < 0 ? -1 : 0.1);
    if (signal && signal->ends_ranks() && kill_at < 0) kill_at = sys::steady_seconds() + 5 * rank_grace_seconds;
  }
  if (status != 0) sys::signal_descendants(SIGKILL);
  return status;
}

}  // namespace launch
