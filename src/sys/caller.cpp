#include "sys/caller.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/command_words.hpp"
#include "sys/files.hpp"
#include "sys/process_facts.hpp"
#include "sys/signals.hpp"
#include "sys/stat_fields.hpp"

namespace launch::sys {
namespace {

/// Our parent; or where that is a subshell, the shell that it was forked from.
int program_above() {
  int pid = getppid();
  while (is_fork(stat_fields(std::to_string(pid)))) pid = parent_of_process(pid);
  return pid;
}

bool ignores_signal(int pid, int signal) {
  bool ignores = false;
  each_line(fmt::format("/proc/{}/status", pid), [&](std::string_view line) {
    if (!line.starts_with("SigIgn:")) return;
    const std::uint64_t ignored = std::stoull(std::string(line.substr(line.size() - 8)), nullptr, 16);
    ignores = ((ignored >> (signal - 1)) & 1) != 0;
  });
  return ignores;
}

/// It was given neither a script nor a command.
bool is_bare_shell(int pid) {
  const Words words = arguments_of(pid);
  const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
  return is_shell(process_name(pid)) && !words.empty() && std::all_of(words.begin() + 1, words.end(), is_option);
}

/// A shell has SIGINT ignored in a command that it puts in the background, and nohup does so with SIGHUP.
bool is_waiting_shell(int pid) {
  const Words words = arguments_of(pid);
  return words.size() == 3 && is_posix_shell(words[0]) && words[1] == "-c" && !contains(words[2], "<(") &&
         getpgid(pid) == getpgrp() && !ignores_signal(getpid(), SIGINT) && !ignores_hangups();
}

}  // namespace

Caller find_caller() {
  const int caller = program_above();
  const bool shares_group = getpgid(caller) == getpgrp();
  // A shell with job control ignores SIGTTOU, so that it can take the terminal back. It gives each command a process
  // group, except the one in $(...).
  const bool controls_jobs = ignores_signal(caller, SIGTTOU) && (!shares_group || is_bare_shell(caller));
  const bool has_terminal = static_cast<bool>(Descriptor(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
  return {.is_prompt = controls_jobs && has_terminal,
          .gets_keys = shares_group,
          .is_waiting_shell = is_waiting_shell(getppid())};
}

bool ends_job_too(const Caller& caller, const Signal& signal) {
  const bool is_key_for_us_alone = signal.from_terminal && !caller.gets_keys;
  return (signal.number == SIGTERM || signal.number == SIGINT) && !caller.is_prompt && !is_key_for_us_alone;
}

bool parent_shares_input() {
  static const Words wrappers = {"timeout", "time", "sudo", "flock", "strace"};
  int parent = getppid();
  while (contains(wrappers, process_name(parent))) parent = parent_of_process(parent);
  struct stat ours {};
  struct stat parents {};
  return fstat(STDIN_FILENO, &ours) == 0 && stat(fmt::format("/proc/{}/fd/0", parent).c_str(), &parents) == 0 &&
         ours.st_dev == parents.st_dev && ours.st_ino == parents.st_ino;
}

}  // namespace launch::sys
