#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launch/base/command.hpp"
#include "launch/sys/files.hpp"

namespace launch::sys {

/// How a process ended.
struct Ending {
  int pid = 0;
  int code = 0;
  int signal = 0;
  double cpu_seconds = 0;  ///< With its descendants', like the next.
  std::int64_t peak_memory_kib = 0;

  /// As a shell reports it.
  int status() const { return signal != 0 ? exit_status::signal_base + signal : code; }
};

/// Descriptors for a child's standard streams. -1 keeps ours.
struct Streams {
  int input = -1;
  int output = -1;
  int errors = -1;
};

/// A one-way stream. The reading end does not block.
struct Channel {
  Descriptor reader;
  Descriptor writer;
};
/// A pipe; or a terminal that passes bytes unchanged, so that the writer flushes each line as it would on ours.
Channel open_channel(bool terminal = false);

/// Forks. The child has default signal handling again.
int fork_process();
/// Replaces this process. Throws with status 126 or 127, as a shell would exit.
[[noreturn]] void exec(const Words& argv);
/// Starts `command` and returns its process id. If it cannot be run, the child says so and exits with 126 or 127.
int spawn(const Command& command, const Streams& streams = {});
/// Starts a program that is killed if we die first. Throws as `exec` does.
int spawn_tied(const Words& argv, const Streams& streams = {});
/// Waits for the child `pid`.
Ending wait_for(int pid);
/// Ends this process at once, as a forked child must.
[[noreturn]] void leave(int status);

/// Any child that has ended; nothing while all are running. Sets `none_left` where there are no children at all.
std::optional<Ending> reap(bool* none_left = nullptr);

/// Runs `command` without input and collects what it says. One that takes too long is killed, and has status 124.
Reply capture(const Command& command, double seconds);

/// Makes orphaned descendants our children, so that none can slip away.
void adopt_orphans();
/// Sends `signal` to every process below this one.
void signal_descendants(int signal);

/// Sends `signal` to the topmost processes below this one that catch it, so that it passes through a shell that would
/// die of it. Where none does, sends it to `child`.
void signal_handlers(int child, int signal);
void leave_process_group();
/// Raises the limit on open files as far as it goes. Children get the old one back.
void allow_many_files();

int own_pid();

/// When a process started, in ticks since boot: with its id, that names it for good. 0 where it is gone.
std::int64_t start_ticks(int pid);
bool send_signal(int pid, int signal);

}  // namespace launch::sys
