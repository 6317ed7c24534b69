#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/files.hpp"

namespace launch::sys {

struct Signal {
  int number = 0;
  bool from_terminal = false;  ///< Then the rest of the foreground process group has it too.
  int sender = 0;
  bool is_passed_on = false;  ///< It came by `pass_signal_on`, so no process below us has had it.

  /// Whether it is one by which starters and schedulers end a job's ranks.
  bool ends_ranks() const;
  /// Whether it is one of `stop_signals`.
  bool asks_to_stop() const;
};

/// Holds signals back, to be read one at a time. They stay held for the life of the process, so that none can end it
/// between a job's end and our report. A SIGHUP that `nohup` ignores stays ignored.
class SignalQueue {
 public:
  explicit SignalQueue(const std::vector<int>& signals);

  int fd() const { return fd_.get(); }
  /// Waits up to `seconds`, or for ever if that is negative.
  std::optional<Signal> next(double seconds = 0);
  /// Those that have come by now. Use it where a signal takes time to handle: a loop over `next` would not end while
  /// somebody keeps sending them.
  std::vector<Signal> take_waiting();

 private:
  Descriptor fd_;
};

/// The signals by which a user or a terminal asks a command to stop.
const std::vector<int>& stop_signals();
/// Every signal that a scheduler or a user may send to all processes of a job.
const std::vector<int>& job_signals();

/// Makes `signal_handlers` choose this process for these, which a SignalQueue must hold.
void appear_to_catch(const std::vector<int>& signals);

/// Sends a process a signal that has reached neither it nor the processes below it.
void pass_signal_on(int pid, int number);

/// Whether one of `stop_signals` has come. It stays in its queue.
bool has_stop_signal();
/// Whether a signal that ends ranks is waiting in its queue.
bool has_pending_end();
/// Whether this signal is waiting in its queue.
bool is_waiting(int signal);
/// As under nohup.
bool ignores_hangups();

/// Whether `fd` can take a line now.
bool has_room(int fd);
/// Waits until `fd` can take a line. False where it is stalled and a signal has asked us to stop.
bool await_room(int fd);

/// Waits until `fd` has data or its end. Throws once a signal has asked us to stop: that may be what ended its writer.
void await_input(int fd);
/// Waits until one of `fds` can be read or `seconds` have passed, and returns the positions of those that can.
std::vector<int> wait_to_read(const std::vector<int>& fds, double seconds);

/// "SIGTERM", or "signal 77".
std::string signal_name(int number);
/// Reads "USR1" or "sigusr1". Only signals that a program can catch and a job script survives are taken.
int parse_warning_signal(std::string_view name);
/// Ends this process as a signal ended another, but without a core dump.
[[noreturn]] void die_by(int signal);

}  // namespace launch::sys
