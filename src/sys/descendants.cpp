#include "sys/descendants.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "sys/children.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "sys/process_facts.hpp"
#include "sys/stat_fields.hpp"
#include "sys/streams.hpp"

namespace launch::sys {
namespace {

/// Parents first. `visit` says whether to go on to a process's children.
void visit_family(std::vector<int> family, const std::function<bool(int)>& visit) {
  std::multimap<std::int64_t, int> children;
  for (const auto& name : list_directory("/proc")) {
    const Words fields = decimal(name) ? stat_fields(name) : Words{};
    if (fields.size() > 1) children.emplace(stat_number(fields, stat_field::parent), static_cast<int>(*decimal(name)));
  }
  for (std::size_t i = 0; i < family.size(); ++i) {
    for (auto child = children.find(family[i]); child != children.end(); child = children.find(family[i])) {
      if (visit(child->second)) family.push_back(child->second);
      children.erase(child);
    }
  }
}

/// The processes below this one that still have a pipe to read.
struct Filters {
  bool has_last_input = false;  ///< One's pipe has no writer left, so it will end by itself.
  bool has_backlog = false;     ///< One has bytes to read, from a writer that is still there.
  bool has_newborn = false;     ///< One is running between fork and exec, and may yet take a pipe as its input.
  bool has_ready = false;       ///< One is running, or waits for a CPU or a disk.
  std::string progress;         ///< Changes as long as any process below this one does something.
};

Filters find_filters(const struct stat& own_input) {
  Filters filters;
  visit_family({getpid()}, [&](int pid) {
    const Words fields = stat_fields(std::to_string(pid));
    filters.has_newborn = filters.has_newborn || is_newborn(fields);
    filters.has_ready = filters.has_ready || is_ready(fields);
    // Page faults and CPU time, its own and its children's.
    for (std::size_t field = stat_field::minor_faults; field <= stat_field::childrens_system_ticks; ++field)
      filters.progress += fmt::format("{} ", stat_number(fields, field));
    const std::string path = fmt::format("/proc/{}/fd/0", pid);
    struct stat input {};
    if (stat(path.c_str(), &input) != 0 || !S_ISFIFO(input.st_mode) || input.st_ino == own_input.st_ino) return true;
    const Descriptor pipe(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    pollfd state{pipe.get(), POLLIN, 0};
    poll(&state, 1, 0);
    filters.has_last_input = filters.has_last_input || (state.revents & POLLHUP) != 0;
    filters.has_backlog = filters.has_backlog || (state.revents & POLLIN) != 0;
    filters.progress += fmt::format("{}:{} ", pid, unread_bytes(pipe.get()));
    return true;
  });
  return filters;
}

}  // namespace

std::vector<int> descendants() {
  std::vector<int> pids;
  visit_family({getpid()}, [&](int pid) { return pids.push_back(pid), true; });
  return pids;
}

std::vector<int> listed_children() {
  std::vector<int> pids;
  for (const auto& word : split_on_space(try_read(fmt::format("/proc/self/task/{}/children", getpid())).value_or(""))) {
    if (const auto pid = decimal(word)) pids.push_back(static_cast<int>(*pid));
  }
  return pids;
}

void signal_descendants(int signal) {
  visit_family({getpid()}, [&](int pid) { return kill(pid, signal), true; });
}

void visit_processes(const std::vector<int>& roots, const std::function<bool(int)>& visit) {
  std::vector<int> parents;
  for (const int pid : roots) {
    if (visit(pid)) parents.push_back(pid);
  }
  // A rank's program often handles the signal itself, and then /proc need not be read.
  if (!parents.empty()) visit_family(parents, visit);
}

std::vector<int> topmost_processes(const std::vector<int>& roots, const std::function<bool(int)>& is_wanted) {
  std::vector<int> found;
  visit_processes(roots, [&](int pid) {
    if (!is_wanted(pid)) return true;
    found.push_back(pid);
    return false;
  });
  return found;
}

void signal_handlers(int child, int signal, const std::vector<int>& spared) {
  bool was_sent = false;
  visit_family({getpid()}, [&](int pid) {
    if (std::find(spared.begin(), spared.end(), pid) != spared.end()) return false;
    const bool catches = catches_signal(pid, signal);
    if (catches) was_sent = kill(pid, signal) == 0 || was_sent;
    return !catches;
  });
  if (!was_sent) kill(child, signal);
}

void signal_tree(const std::vector<int>& roots, int signal) {
  std::vector<int> all = roots;
  visit_family(roots, [&](int pid) { return all.push_back(pid), true; });
  for (const int pid : all) kill(pid, signal);
}

void kill_descendants() {
  Children all(Children::Reach::descendants);
  all.kill();
  while (true) {
    while (all.reap()) continue;
    if (!all.any_left()) return;
    usleep(10'000);
  }
}

bool await_filters(const std::function<bool(double)>& pause, const Reaper& reaper) {
  constexpr double birth_seconds = 2;
  constexpr double idle_seconds = 3;
  constexpr double backlog_seconds = 5;
  constexpr double longest_seconds = 120;
  struct stat own_input {};
  fstat(STDIN_FILENO, &own_input);
  const double began = steady_seconds();
  double last_change = began;
  std::string progress;
  for (double interval = 0.005;; interval = std::min(0.2, 2 * interval)) {
    bool none_left = false;
    while (reaper(&none_left)) continue;
    if (none_left) return true;
    // On a busy node, what we have seen may be seconds old by the time that we have seen it all.
    const double now = steady_seconds();
    Filters filters = find_filters(own_input);
    if (filters.progress != progress || filters.has_ready) last_change = steady_seconds();
    progress = std::move(filters.progress);
    const bool is_reading = filters.has_last_input || (filters.has_backlog && now < began + backlog_seconds) ||
                            (filters.has_newborn && now < began + birth_seconds);
    if (!is_reading || now > last_change + idle_seconds) return !filters.has_backlog;
    if (now > began + longest_seconds || !pause(interval)) return false;
  }
}

}  // namespace launch::sys
