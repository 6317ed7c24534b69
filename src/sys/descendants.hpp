#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sys/process.hpp"

/// The processes below this one, as /proc shows them.
namespace launch::sys {

/// Parents first.
std::vector<int> descendants();
/// Only this one's own, and none where the kernel keeps no such list. Unlike the rest, it does not read all of /proc.
std::vector<int> listed_children();

void signal_descendants(int signal);
/// Signals the processes `roots`, and every one below them.
void signal_tree(const std::vector<int>& roots, int signal);
/// Visits `roots` and the processes below them, parents first. `visit` says whether to go on to a process's children.
void visit_processes(const std::vector<int>& roots, const std::function<bool(int)>& visit);
/// Those of `roots` and the processes below them that are wanted, and have no wanted one above them.
std::vector<int> topmost_processes(const std::vector<int>& roots, const std::function<bool(int)>& is_wanted);
/// Sends `signal` to the topmost processes below this one that catch it, so that it passes through a shell that would
/// die of it. Where none does, sends it to `child`. The processes `spared` do not count.
void signal_handlers(int child, int signal, const std::vector<int>& spared = {});
/// Returns once all are gone, or after kill_patience_seconds. Call adopt_orphans before starting them.
void kill_descendants();

using Reaper = std::function<std::optional<Ending>(bool* none_left)>;

/// Waits for processes that a program left behind with input still to read, as `exec > >(filter)` does in a script.
/// `pause` sleeps for up to that many seconds, and says whether to go on. False where one may not have finished.
bool await_filters(const std::function<bool(double)>& pause, const Reaper& reaper = reap);

}  // namespace launch::sys
