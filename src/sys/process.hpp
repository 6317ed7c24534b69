#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/command.hpp"
#include "sys/files.hpp"

namespace launch::sys {

/// How long a process that was sent SIGKILL is waited for. One that is stuck in a driver or on a lost mount never ends.
constexpr double kill_patience_seconds = 2;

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
  int terminal = -1;           ///< For spawn_tied: becomes its controlling terminal, in a session of its own.
  bool has_own_group = false;  ///< For spawn_tied.
};

/// Makes them this process's own.
void redirect(const Streams& streams);

/// A one-way stream. The reading end does not block.
struct Channel {
  Descriptor reader;
  Descriptor writer;
};
/// A pipe; or a terminal that passes bytes unchanged, so that the writer flushes each line as it would on ours.
Channel open_channel(bool terminal = false);

/// Forks. The child has default signal handling again.
int fork_process();
/// Runs `work` in a grandchild with a process group of its own. So it is not taken for a process of the job's, no
/// signal for our group ends it, and nothing waits for it. Throws where it cannot be started.
void run_detached(const std::function<void()>& work);
/// Replaces this process. Throws with status 126 or 127, as a shell would exit.
[[noreturn]] void exec(const Command& command);
/// Starts `command` and returns its process id. If it cannot be run, the child says so and exits with 126 or 127.
int spawn(const Command& command, const Streams& streams = {});
/// Starts a program that is killed if we die first, and that a debugger of ours may attach to. Throws as `exec` does.
int spawn_tied(const Words& argv, const Streams& streams = {});
/// Starts one in a process group of its own, with none of our descriptors but `output`. It too is killed if we die.
int spawn_apart(const Command& command, int output);
void kill_group(int leader);
/// Waits for the child `pid` with no bound, so it is only for one that has exited or is about to. See sys::Children.
Ending wait_for(int pid);
/// Ends this process at once, as a forked child must.
[[noreturn]] void leave(int status);

/// Any child that has ended; nothing while all are running. Sets `none_left` where there are no children at all.
std::optional<Ending> reap(bool* none_left = nullptr);
/// The same for the child `pid`. Sets `is_gone` where there is no such child.
std::optional<Ending> reap_child(int pid, bool* is_gone);
/// As `reap`, but gives only the id and leaves the child a zombie, so that /proc still shows it. `wait_for` reaps it.
std::optional<int> ended_child(bool* none_left);

/// Runs `command` without input and collects what it says. One that takes too long is killed, and has status 124.
/// With `keep_waiting` it ignores Ctrl-C and a hang-up, and is killed once that returns false.
Reply capture(const Command& command, double seconds, const std::function<bool()>& keep_waiting = {});

/// Makes orphaned descendants our children, so that none can slip away.
void adopt_orphans();
void leave_process_group();
/// Raises the soft limit on open files, for children too, if it is below `count`. False where the hard limit is.
bool allow_open_files(std::int64_t count);
/// Puts /dev/null in place of any that is closed, so that no file of ours is taken for one.
void open_standard_streams();
/// All but the three standard streams.
void close_other_descriptors();

void change_directory(const std::string& path);
/// Sets PWD too, as a shell's cd does.
void enter_directory(const std::string& path);
/// The name under which PWD leads through `directory`, which has no links; `directory` itself where it does not.
std::string name_in_pwd(const std::string& directory);

double own_cpu_seconds();
/// The CPU time of the children that this process has waited for, and of theirs.
double children_cpu_seconds();
/// The unit of the times in /proc/PID/stat.
double ticks_per_second();
/// The name of one in which programs often wait; else "system call 77".
std::string system_call_name(std::int64_t number);

int own_pid();
int parent_pid();
/// We get SIGTERM when our parent dies.
void stop_with_parent();

bool send_signal(int pid, int signal);

}  // namespace launch::sys
