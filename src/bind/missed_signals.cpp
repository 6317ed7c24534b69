#include "bind/missed_signals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "adapters/starter/starter.hpp"
#include "base/command_words.hpp"
#include "base/limits.hpp"
#include "sys/descendants.hpp"
#include "sys/host.hpp"
#include "sys/process_facts.hpp"

namespace launch {
namespace {

bool runs_shell(int pid) {
  const Words argv = sys::arguments_of(pid);
  return !argv.empty() && is_shell(argv.front());
}

/// With an EXIT trap, bash catches every signal that would end it, even SIGILL, and then still ends.
bool survives(int pid, int signal) {
  return sys::catches_signal(pid, signal) && !(runs_shell(pid) && sys::catches_signal(pid, SIGILL));
}

bool is_schedulers_starter(int pid) {
  const Starter* starter = find_starter(sys::process_name(pid));
  return starter != nullptr && !starter->traits.scheduler.empty();
}

/// As a script has that is running srun.
bool has_own_steps(int program) { return !sys::topmost_processes({program}, is_schedulers_starter).empty(); }

/// Whether it is a later stage of a pipeline, as tee is.
bool reads_own_pipe(int pid, int program) {
  const auto input_of = [](int process) { return sys::link_target(fmt::format("/proc/{}/fd/0", process)); };
  return input_of(pid).starts_with("pipe:") && input_of(pid) != input_of(program);
}

/// As for --signal, it passes through the shells that would die of it.
void ask_to_save(int program, int signal) {
  std::vector<int> handlers = sys::topmost_processes({program}, [&](int pid) { return survives(pid, signal); });
  if (handlers.empty()) handlers = {program};
  for (const int pid : handlers) sys::pass_signal_on(pid, signal);
}

/// Returns the processes that handle the signal. One that is no shell sees to those below it. Shells get it before
/// their commands do, or they would go on to the next.
std::vector<int> ask_to_stop(int program, int signal) {
  std::vector<int> all;
  std::vector<int> handlers;
  sys::visit_processes({program}, [&](int pid) {
    all.push_back(pid);
    const bool handles = sys::catches_signal(pid, signal) || sys::blocks_signal(pid, signal);
    if (handles) handlers.push_back(pid);
    return !handles || runs_shell(pid);
  });
  // A program that is saving its work would die of SIGPIPE without its filters.
  std::erase_if(all, [&](int pid) {
    const bool handles = std::find(handlers.begin(), handlers.end(), pid) != handlers.end();
    return !handlers.empty() && !handles && !runs_shell(pid) && reads_own_pipe(pid, program);
  });
  for (const int pid : all) sys::pass_signal_on(pid, signal);
  return handlers;
}

}  // namespace

bool MissedSignals::has_missed_program(const sys::Signal& signal) {
  if (signal.is_passed_on) return true;
  if (!witness_) return false;
  if (signal.sender == sys::parent_pid()) return witness_->has_missed(signal.number);
  witness_->forget(signal.number);
  return false;
}

/// At a time limit or a preemption, Slurm sends a step SIGTERM twice in a row.
bool MissedSignals::is_repeated_stop(const sys::Signal& signal) const {
  constexpr double together_seconds = 5;
  const bool is_second_sigterm = signal.number == SIGTERM && stop_signal_ == SIGTERM;
  return is_second_sigterm && sys::steady_seconds() < stopped_at_ + together_seconds;
}

void MissedSignals::pass_on(const sys::Signal& signal, int program) {
  if (is_repeated_stop(signal) || !has_missed_program(signal)) return;
  if (!signal.asks_to_stop()) return ask_to_save(program, signal.number);
  if (!has_own_steps(program)) {
    // Earlier ones stay: once their shell has died, they are no longer below the program.
    for (const int pid : ask_to_stop(program, signal.number)) savers_.insert(pid);
  } else if (survives(program, signal.number)) {
    // Its ranks have the signal from the scheduler, and would be killed if srun got it or the script ended.
    sys::pass_signal_on(program, signal.number);
  }
  stop_signal_ = signal.number;
  stopped_at_ = sys::steady_seconds();
}

void MissedSignals::await_savers(const std::function<void(double)>& pause) const {
  const double end = stopped_at_ + limits::saving_seconds;
  while (sys::steady_seconds() < end && std::any_of(savers_.begin(), savers_.end(), sys::is_alive)) pause(0.1);
}

}  // namespace launch
