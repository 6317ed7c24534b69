#include "sys/hardware/process_use.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/limits.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"
#include "sys/process_facts.hpp"

namespace launch {
namespace {

std::string proc_file(const std::string& root, int pid, const char* name) {
  return sys::try_read(fmt::format("{}/proc/{}/{}", root, pid, name)).value_or("");
}

/// The number after `label`, as in "VmHWM:   1024 kB".
std::optional<double> labelled(std::string_view text, std::string_view label) {
  const auto at = text.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view rest = trim(text.substr(at + label.size(), 32));
  const auto number = decimal(rest.substr(0, rest.find_first_not_of("0123456789")));
  return number ? std::optional(static_cast<double>(*number)) : std::nullopt;
}

std::optional<ProcessUse> read_process(const std::string& root, int pid) {
  const std::string stat = proc_file(root, pid, "stat");
  const auto open = stat.find('(');
  const auto close = stat.rfind(')');
  // The name may hold anything. The fields after it start with the state, which is the third.
  const Words fields = split_on_space(std::string_view(stat).substr(close + 1));
  if (open >= close || close == std::string::npos || fields.size() < 18) return std::nullopt;
  const auto number = [&](int field) { return decimal(fields[field - 3]).value_or(0); };
  const auto seconds = [&](int field) {
    return static_cast<double>(number(field) + number(field + 1)) / sys::ticks_per_second();
  };
  return ProcessUse{.pid = pid,
                    .parent = static_cast<int>(number(4)),
                    .name = stat.substr(open + 1, close - open - 1),
                    .state = fields[0][0],
                    .own_cpu_seconds = seconds(14),
                    .cpu_seconds = seconds(14) + seconds(16),
                    .threads = static_cast<int>(number(20)),
                    .ignores_children = size_of(fields) > 30 && (number(33) >> (SIGCHLD - 1) & 1) != 0};
}

void add_memory(const std::string& root, ProcessUse& process) {
  const std::string status = proc_file(root, process.pid, "status");
  process.private_kib = labelled(status, "\nRssAnon:").value_or(labelled(status, "\nVmRSS:").value_or(0));
  process.shared_kib = labelled(status, "\nRssShmem:").value_or(0);
  process.peak_kib = labelled(status, "\nVmHWM:").value_or(0);
}

}  // namespace

ProcessFamily::ProcessFamily(int head, std::string root)
    : head_(head), root_(std::move(root)), earlier_id_(head), last_id_(head) {}

std::vector<int> ProcessFamily::newcomers() {
  const std::string load = sys::read_line(root_ + "/proc/loadavg");
  const std::int64_t latest = decimal(std::string_view(load).substr(load.rfind(' ') + 1)).value_or(0);
  const std::int64_t since = std::exchange(earlier_id_, std::exchange(last_id_, latest));
  if (latest == since && latest > 0) return {};
  std::vector<int> ids = sys::numbered_entries(root_ + "/proc");
  // Ids come round again. A container's loadavg may not tell the latest one, and then any process may be new.
  if (std::binary_search(ids.begin(), ids.end(), head_) && latest > 0 && since > 0)
    std::erase_if(ids, [&](int id) { return since < latest ? id <= since : id <= since && id > latest; });
  return ids;
}

std::vector<ProcessUse> ProcessFamily::read(const std::vector<int>& spared) {
  std::vector<int> candidates = newcomers();
  candidates.insert(candidates.end(), members_.begin(), members_.end());
  std::multimap<int, ProcessUse> by_parent;
  for (const int pid : IdSet(std::move(candidates)) - IdSet(spared)) {
    if (auto process = read_process(root_, pid)) by_parent.emplace(process->parent, std::move(*process));
  }
  std::vector<ProcessUse> family;
  members_.clear();
  for (int i = -1; i < size_of(family); ++i) {
    while (auto child = by_parent.extract(i < 0 ? head_ : family[i].pid)) {
      add_memory(root_, family.emplace_back(std::move(child.mapped())));
      members_.push_back(family.back().pid);
    }
  }
  return family;
}

ThreadTimes ThreadTimes::fitted_after(const ThreadTimes& earlier, double seconds) const {
  const double room = std::max(0.0, seconds - (run_seconds - earlier.run_seconds));
  return {run_seconds, std::min(wait_seconds, earlier.wait_seconds + room)};
}

void read_thread_times(int pid, std::map<int, ThreadTimes>& threads, const std::string& root) {
  const std::string tasks = fmt::format("{}/proc/{}/task", root, pid);
  for (const int thread : sys::numbered_entries(tasks)) {
    const Words fields = split_on_space(sys::try_read(fmt::format("{}/{}/schedstat", tasks, thread)).value_or(""));
    const auto seconds = [&](int field) { return static_cast<double>(decimal(fields[field]).value_or(0)) / 1e9; };
    // A kernel that does not keep them shows zeros.
    if (fields.size() > 2 && fields[2] != "0") threads[thread] = {seconds(0), seconds(1)};
  }
}

std::vector<int> ready_threads(int pid, const std::string& root) {
  const std::string tasks = fmt::format("{}/proc/{}/task", root, pid);
  std::vector<int> threads = sys::numbered_entries(tasks);
  std::erase_if(threads, [&](int id) {
    const std::string stat = sys::read_line(fmt::format("{}/{}/stat", tasks, id));
    return !stat.empty() && !contains(stat, ") R ");
  });
  return threads;
}

bool has_exited(int pid, const std::string& root) { return !contains(proc_file(root, pid, "status"), "\nVmRSS:"); }

std::optional<double> proportional_kib(int pid, const std::string& root) {
  const std::string rollup = proc_file(root, pid, "smaps_rollup");
  const auto anonymous = labelled(rollup, "\nPss_Anon:");
  // Before Linux 5.3 the pages of files cannot be left out.
  return anonymous ? *anonymous + labelled(rollup, "\nPss_Shmem:").value_or(0) : labelled(rollup, "\nPss:");
}

void read_numa_pages(int pid, const IdSet& own, NumaPages& pages, const std::string& root) {
  sys::each_line(fmt::format("{}/proc/{}/numa_maps", root, pid), [&](std::string_view line) {
    if (!contains(line, " anon=") || contains(line, " file=") || contains(line, "interleave")) return;
    const double page_kib = labelled(line, " kernelpagesize_kB=").value_or(4);
    IdSet named;
    for (const auto& word : split_on_space(line)) {
      if (contains(word, ":")) named = IdSet::parse(split_once(word, ':').second);
      const auto [name, count] = split_once(word, '=');
      const std::int64_t node = name.starts_with('N') ? decimal(name.substr(1)).value_or(-1) : -1;
      if (node < 0 || node > limits::os_id) continue;
      const double kib = page_kib * static_cast<double>(decimal(count).value_or(0));
      pages.kib[static_cast<int>(node)] += kib;
      if (named.contains(static_cast<int>(node)) && !own.contains(static_cast<int>(node))) pages.forced_kib += kib;
    }
  });
}

std::optional<double> machine_memory_mib(const std::string& root) {
  const auto kib = labelled(sys::try_read(root + "/proc/meminfo").value_or(""), "MemTotal:");
  return kib ? std::optional(std::floor(*kib / 1024)) : std::nullopt;
}

std::optional<double> machine_shared_kib(const std::string& root) {
  return labelled(sys::try_read(root + "/proc/meminfo").value_or(""), "\nShmem:");
}

std::optional<double> numa_memory_mib(const IdSet& nodes, const std::string& root) {
  double kib = 0;
  for (const int node : nodes) {
    const std::string path = fmt::format("{}/sys/devices/system/node/node{}/meminfo", root, node);
    kib += labelled(sys::try_read(path).value_or(""), "MemTotal:").value_or(0);
  }
  return kib > 0 ? std::optional(std::floor(kib / 1024)) : std::nullopt;
}

bool has_loaded_mpi(const ProcessUse& process) {
  const Words paths = sys::loaded_libraries(process.pid);
  return std::any_of(paths.begin(), paths.end(),
                     [](const auto& path) { return base_name(path).starts_with("libmpi"); });
}

std::string activity_of(const ProcessUse& process, const std::string& root) {
  static const std::map<char, std::string> states = {{'R', "running"}, {'S', "sleeping"}, {'D', "blocked"},
                                                     {'T', "stopped"}, {'t', "stopped"},  {'Z', "ending"}};
  const auto state = states.find(process.state);
  const auto call = decimal(split_once(proc_file(root, process.pid, "syscall"), ' ').first);
  return (state == states.end() ? "in an unknown state" : state->second) +
         (call ? " in " + sys::system_call_name(*call) : "");
}

}  // namespace launch
