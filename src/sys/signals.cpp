#include "sys/signals.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>

namespace launch::sys {
namespace {

bool was_asked_to_stop = false;

Signal take(const signalfd_siginfo& info) {
  const Signal signal{.number = static_cast<int>(info.ssi_signo),
                      .from_terminal = info.ssi_code == SI_KERNEL,
                      .sender = static_cast<int>(info.ssi_pid),
                      .is_passed_on = info.ssi_code == SI_QUEUE};
  was_asked_to_stop = was_asked_to_stop || signal.asks_to_stop();
  return signal;
}

/// Whether one of `stop_signals` that passes `counts` is waiting to be read.
bool has_pending_stop(bool (Signal::*counts)() const) {
  return std::any_of(stop_signals().begin(), stop_signals().end(),
                     [&](int number) { return (Signal{number}.*counts)() && is_waiting(number); });
}

}  // namespace

SignalQueue::SignalQueue(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) {
    if (number != SIGHUP || !ignores_hangups()) sigaddset(&set, number);
    // While it is ignored, the kernel throws away the statuses of children.
    if (number == SIGCHLD) signal(SIGCHLD, SIG_DFL);
  }
  sigprocmask(SIG_BLOCK, &set, nullptr);
  fd_ = Descriptor(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw system_error("listen for signals", "raise the limit on open files", exit_status::failed);
}

std::optional<Signal> SignalQueue::next(double seconds) {
  if (seconds != 0) wait_to_read({fd()}, seconds);
  signalfd_siginfo info{};
  if (read(fd(), &info, sizeof info) != sizeof info) return std::nullopt;
  return take(info);
}

std::vector<Signal> SignalQueue::take_waiting() {
  std::array<signalfd_siginfo, 64> infos{};
  const ssize_t bytes = read(fd(), infos.data(), sizeof infos);
  const std::size_t count = bytes < 0 ? 0 : static_cast<std::size_t>(bytes) / sizeof(signalfd_siginfo);
  std::vector<Signal> signals;
  for (std::size_t i = 0; i < count; ++i) signals.push_back(take(infos.at(i)));
  return signals;
}

bool Signal::asks_to_stop() const { return ends_ranks() || number == SIGQUIT; }

void appear_to_catch(const std::vector<int>& signals) {
  for (const int number : signals) {
    if (number != SIGCHLD && (number != SIGHUP || !ignores_hangups())) signal(number, [](int /*unused*/) {});
  }
}

void pass_signal_on(int pid, int number) { sigqueue(pid, number, {}); }

bool ignores_hangups() {
  struct sigaction action {};
  sigaction(SIGHUP, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

bool is_waiting(int signal) {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, signal) == 1;
}

bool has_stop_signal() { return was_asked_to_stop || has_pending_stop(&Signal::asks_to_stop); }

bool has_pending_end() { return has_pending_stop(&Signal::ends_ranks); }

void await_input(int fd) {
  while (wait_to_read({fd}, 0.2).empty() && !has_stop_signal()) continue;
  if (has_stop_signal())
    throw Error("a signal came while the input was being read, so nothing was started", "run the command again",
                exit_status::cancelled);
}

bool has_room(int fd) {
  pollfd writable{fd, POLLOUT, 0};
  return poll(&writable, 1, 0) > 0;
}

bool await_room(int fd) {
  pollfd writable{fd, POLLOUT, 0};
  while (poll(&writable, 1, 300) == 0) {
    if (has_stop_signal()) return false;
  }
  return true;
}

bool Signal::ends_ranks() const { return number == SIGTERM || number == SIGINT || number == SIGHUP; }

const std::vector<int>& stop_signals() {
  static const std::vector<int> signals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  return signals;
}

const std::vector<int>& job_signals() {
  static const std::vector<int> signals = [] {
    std::vector<int> numbers = {SIGINT,  SIGTERM,   SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ,
                                SIGALRM, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGPIPE, SIGCHLD, SIGCONT};
    for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) numbers.push_back(number);
    return numbers;
  }();
  return signals;
}

std::vector<int> wait_to_read(const std::vector<int>& fds, double seconds) {
  std::vector<pollfd> requests;
  requests.reserve(fds.size());
  for (const int fd : fds) requests.push_back({fd, POLLIN, 0});
  poll(requests.data(), requests.size(),
       seconds < 0 ? -1 : static_cast<int>(std::ceil(std::min(seconds, 86400.0) * 1000)));
  std::vector<int> ready;
  for (int i = 0; i < size_of(requests); ++i) {
    if (requests[i].revents != 0) ready.push_back(i);
  }
  return ready;
}

std::string signal_name(int number) {
  // sigabbrev_np needs glibc 2.32, which clusters often lack.
  static constexpr std::array<std::pair<int, const char*>, 18> names = {{{SIGHUP, "HUP"},
                                                                         {SIGINT, "INT"},
                                                                         {SIGQUIT, "QUIT"},
                                                                         {SIGILL, "ILL"},
                                                                         {SIGTRAP, "TRAP"},
                                                                         {SIGABRT, "ABRT"},
                                                                         {SIGBUS, "BUS"},
                                                                         {SIGFPE, "FPE"},
                                                                         {SIGKILL, "KILL"},
                                                                         {SIGUSR1, "USR1"},
                                                                         {SIGSEGV, "SEGV"},
                                                                         {SIGUSR2, "USR2"},
                                                                         {SIGPIPE, "PIPE"},
                                                                         {SIGALRM, "ALRM"},
                                                                         {SIGTERM, "TERM"},
                                                                         {SIGXCPU, "XCPU"},
                                                                         {SIGXFSZ, "XFSZ"},
                                                                         {SIGSYS, "SYS"}}};
  for (const auto& [known, name] : names) {
    if (known == number) return std::string("SIG") + name;
  }
  return "signal " + std::to_string(number);
}

int parse_warning_signal(std::string_view name) {
  const std::string wanted = upper_case(trim(name));
  for (const int number : {SIGUSR1, SIGUSR2, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGALRM, SIGXCPU}) {
    if (signal_name(number) == wanted || signal_name(number) == "SIG" + wanted || std::to_string(number) == wanted)
      return number;
  }
  throw Error(in_quotes(name) + " is not a signal to warn a program with",
              "use USR1, USR2, TERM, INT, HUP, QUIT, ALRM or XCPU");
}

void die_by(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  raise(signal);
  _exit(exit_status::signal_base + signal);
}

}  // namespace launch::sys
