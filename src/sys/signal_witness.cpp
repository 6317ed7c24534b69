// The witness blocks every signal, so those that it was sent stay pending and /proc shows them at once, even on a busy
// node. It runs only to forget one.

#include "sys/signal_witness.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "sys/children.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"

namespace launch::sys {
namespace {

[[noreturn]] void be_witness(const Streams& streams) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  prctl(PR_SET_NAME, "launch-witness");
  // It must keep no pipe or socket of the rank's open.
  redirect(streams);
  fcntl(STDIN_FILENO, F_SETFL, 0);
  close_other_descriptors();
  close(STDERR_FILENO);

  for (unsigned char number = 0; read(STDIN_FILENO, &number, 1) == 1;) {
    const timespec no_wait{};
    sigemptyset(&signals);
    sigaddset(&signals, number);
    sigtimedwait(&signals, nullptr, &no_wait);
    write_all(STDOUT_FILENO, "!");
  }
  leave(0);
}

}  // namespace

// fork_process would unblock the signals.
SignalWitness::SignalWitness() : orders_(open_channel()), receipts_(open_channel()), pid_(fork()) {
  if (pid_ == 0) be_witness({.input = orders_.reader.get(), .output = receipts_.writer.get()});
  receipts_.writer = {};
  if (pid_ < 0) throw system_error("start a process", "raise the limits that ulimit -a shows", exit_status::failed);
}

SignalWitness::~SignalWitness() {
  Children witness(Children::Reach::children);
  witness.add(pid_);
  // If it was killed, it may have been reaped among our other children.
  if (witness.reap(pid_)) return;
  witness.kill();
  witness.await(pid_);
}

bool SignalWitness::is_pending(int signal) const {
  constexpr std::string_view label = "\nShdPnd:";
  const std::string status = try_read(fmt::format("/proc/{}/status", pid_)).value_or("");
  const std::size_t start = status.find(label);
  if (start == std::string::npos) return false;
  const auto pending = std::strtoull(status.c_str() + start + label.size(), nullptr, 16);
  return (pending >> (signal - 1) & 1) != 0;
}

bool SignalWitness::has_missed(int signal) {
  // The sender may take parents first.
  constexpr double moment_seconds = 0.25;
  const double end = steady_seconds() + moment_seconds;
  while (true) {
    // The clock is read first, in case we are short of a CPU between the two.
    const bool is_last_look = steady_seconds() >= end;
    if (repeated_.contains(signal) || is_pending(signal)) break;
    if (is_last_look) return true;
    wait_to_read({}, 0.01);
  }
  forget(signal);
  if (is_waiting(signal)) repeated_.insert(signal);
  return false;
}

void SignalWitness::forget(int signal) {
  constexpr double patience_seconds = 10;
  repeated_.erase(signal);
  const char number = static_cast<char>(signal);
  write_all(orders_.writer.get(), {&number, 1});
  // An order that was still under way could take the next signal with it.
  wait_to_read({receipts_.reader.get()}, patience_seconds);
  std::string buffer;
  read_some(receipts_.reader.get(), buffer);
}

}  // namespace launch::sys
