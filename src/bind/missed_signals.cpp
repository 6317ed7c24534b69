#include "bind/missed_signals.hpp"
#include <algorithm>
#include <csignal>
#include "adapters/starter/starter.hpp"
#include "base/command_words.hpp"
#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/process_facts.hpp"

namespace launch {
namespace {

bool is_schedulers_starter(int pid) {
  const Starter* starter = find_starter(sys::process_name(pid));
  return starter != nullptr && !starter->traits.scheduler.empty();
}

/// The ranks of a script's own srun have the signal from the scheduler. If the script ended on it, they would be killed
/// before they could save their work. A shell's handler says nothing: bash has one whenever there is an EXIT trap.
bool would_end_own_steps(int program, int signal) {
  const Words argv = sys::arguments_of(program);
  const bool survives = sys::catches_signal(program, signal) && !argv.empty() && !is_shell(argv.front());
  return !survives && !sys::topmost_processes({program}, is_schedulers_starter).empty();
}

}  // namespace

bool MissedSignals::has_missed_program(const sys::Signal& signal) {
  if (signal.is_passed_on) return true;
  if (!witness_) return false;
  if (signal.sender == sys::parent_pid()) return witness_->has_missed(signal.number);
  witness_->forget(signal.number);
  return false;
}

void MissedSignals::pass_on(const sys::Signal& signal, int program) {
  if (!has_missed_program(signal)) return;
  const int number = signal.number;
  if (signal.asks_to_stop() && would_end_own_steps(program, number)) return;

  // A process that handles the signal sees to those below it.
  std::vector<int> others;
  const std::vector<int> handlers = sys::topmost_processes({program}, [&](int pid) {
    if (sys::catches_signal(pid, number) || sys::blocks_signal(pid, number)) return true;
    others.push_back(pid);
    return false;
  });
  // A shell must survive a signal that only asks its program to save. On one to stop it must die first, or it would go
  // on to its next command.
  if (signal.asks_to_stop() || number == SIGCONT || handlers.empty()) {
    for (const int pid : others) sys::pass_signal_on(pid, number);
  }
  for (const int pid : handlers) sys::pass_signal_on(pid, number);
  if (signal.asks_to_stop() && !others.empty()) savers_ = handlers;
}

void MissedSignals::await_savers(const std::function<void(double)>& pause) const {
  // The scheduler kills us at the end of its grace time. This bound is for a signal that leaves the job running.
  constexpr double longest_seconds = 600;
  const double end = sys::steady_seconds() + longest_seconds;
  while (std::any_of(savers_.begin(), savers_.end(), sys::is_alive) && sys::steady_seconds() < end) pause(0.1);
}

}  // namespace launch
