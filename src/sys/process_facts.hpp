#pragma once

#include <cstdint>

#include "base/command.hpp"

/// What /proc says about one process.
namespace launch::sys {

/// Its first 15 bytes; empty where the process is gone.
std::string process_name(int pid);
int parent_of_process(int pid);

/// Whether it has a handler for the signal.
bool catches_signal(int pid, int signal);
/// As a process does that reads its signals, with sigwait or signalfd.
bool blocks_signal(int pid, int signal);
/// False for a zombie too.
bool is_alive(int pid);

/// The paths of the libraries that a process has loaded.
Words loaded_libraries(int pid);

/// Its command line, without empty words.
Words arguments_of(int pid);

/// The variables that a process was started with.
Environment environment_of(int pid);

/// Whether this process descends from `pid`.
bool is_ancestor(int pid);

/// When a process started, in ticks since boot: with its id, that names it for good. 0 where it is gone.
std::int64_t start_ticks(int pid);

}  // namespace launch::sys
