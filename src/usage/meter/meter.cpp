#include "usage/meter/meter.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "sys/affinity.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

double count_or_unknown(int count) { return count > 0 ? count : unknown_figure; }

bool is_about(double a, double b) { return std::abs(a - b) <= 0.1 * b; }

}  // namespace

Meter::Meter(int rank, Allotment allotment)
    : allotment_(std::move(allotment)),
      use_{.rank = rank,
           .host = sys::host_name(),
           .cores = count_or_unknown(allotment_.cores),
           .node_cpus = count_or_unknown(allotment_.node_cpus),
           .gpus = allotment_.gpus} {}

void Meter::read_limits() {
  use_.cpus = sys::allowed_cpus().size();
  use_.node_cpus = known_or(use_.node_cpus, use_.cpus);
  use_.limit_mib = std::fmin(machine_memory_mib().value_or(unknown_figure),
                             count_or_unknown(static_cast<int>(cgroup_memory_limit_mib())));
  const int memory_nodes = sys::allowed_memory_nodes().size();
  has_numa_ = memory_nodes > 1 && !allotment_.numa.empty();
  if (has_numa_) use_.domain_mib = numa_memory_mib(allotment_.numa).value_or(unknown_figure);
  if (memory_nodes == 1) use_.remote_share = use_.forced_share = use_.lopsided_share = 0;
  const Environment environment = sys::current_environment();
  for (int i = 0; i < size_of(thread_variables()); ++i) {
    const std::int64_t threads =
        decimal(split_once(value_of(environment, thread_variables()[i]), ',').first).value_or(0);
    if (static_cast<double>(threads) > use_.cpus) use_.excess_variables |= 1 << i;
    if (threads <= use_.thread_setting || threads > limits::os_id) continue;
    use_.thread_variable = i;
    use_.thread_setting = static_cast<int>(threads);
  }
}

void Meter::sample(const std::vector<ProcessUse>& family, double now) {
  if (!is_known(use_.cpus)) read_limits();
  // Without one, /proc cannot be read: the program is still our child.
  if (!family.empty()) {
    const double earlier = known_or(use_.cpu_seconds, 0);
    sample_cpu(family, now);
    sample_threads(family, use_.cpu_seconds - earlier, now);
    sample_memory(family, now);
  }
  if (!use_.has_mpi && now >= next_mpi_look_) {
    use_.has_mpi = std::any_of(family.begin(), family.begin() + std::min(8, size_of(family)), has_loaded_mpi);
    next_mpi_look_ = 2 * now;
  }
  use_.seconds = now;
}

void Meter::sample_cpu(const std::vector<ProcessUse>& family, double now) {
  double total = ended_cpu_seconds_;
  for (const auto& process : family) {
    total += process.cpu_seconds;
    use_.largest_process_kib = std::fmax(use_.largest_process_kib, process.peak_kib);
  }
  // A process that ended while we read is missing until its parent's figure has it.
  const double earlier = known_or(use_.cpu_seconds, 0);
  const double since = is_known(use_.cpu_seconds) ? use_.seconds : 0;
  use_.cpu_seconds = std::max(total, earlier);
  // The kernel counts in ticks of 10 ms, which would show as a spike in a short interval.
  if (now - since > 0.1) cpu_.add(since, now, (use_.cpu_seconds - earlier) / (now - since));
  cpu_.add(now, now, unknown_figure);
}

void Meter::sample_threads(const std::vector<ProcessUse>& family, double cpu_seconds, double now) {
  std::map<int, ThreadTimes> threads;
  int count = 0;
  for (const auto& process : family) {
    read_thread_times(process.pid, threads);
    count += process.threads;
  }
  use_.threads = std::fmax(use_.threads, count);
  const double seconds = now - use_.seconds;
  double waited = 0;
  double ran = 0;
  IdSet busy_cpus;
  for (auto& [id, times] : threads) {
    const ThreadTimes earlier = threads_.contains(id) ? threads_[id] : ThreadTimes{};
    times = times.fitted_after(earlier, seconds);
    const double wait = std::max(0.0, times.wait_seconds - earlier.wait_seconds);
    waited += wait;
    ran += times.run_seconds - earlier.run_seconds;
    if (wait + times.run_seconds - earlier.run_seconds > seconds / 4 && busy_cpus.size() < use_.cpus)
      busy_cpus.insert(sys::cpus_of_thread(id));
  }
  bool has_missed_waits = false;
  // Threads that came and went have taken their waits with them, so those that are ready now stand in for them.
  if (ran < 0.7 * cpu_seconds) {
    int ready = 0;
    for (const auto& process : family) {
      for (const int id : ready_threads(process.pid)) ++ready, busy_cpus.insert(sys::cpus_of_thread(id));
    }
    // On a crowded core we wait too, and may get to look only when no thread is left.
    has_missed_waits =
        std::all_of(family.begin(), family.end(), [](const ProcessUse& process) { return has_exited(process.pid); });
    if (!has_missed_waits) waited = std::max(waited, ready * seconds - cpu_seconds);
  }
  const bool loses_work =
      std::any_of(family.begin(), family.end(), [](const ProcessUse& process) { return process.ignores_children; });
  if (!busy_cpus.empty()) use_.busy_cpus = std::fmax(use_.busy_cpus, busy_cpus.size());
  if (!threads.empty()) use_.wait_seconds = known_or(use_.wait_seconds, 0) + waited;
  const bool is_measured = !threads.empty() && !loses_work && !has_missed_waits && seconds > 0.1;
  wait_.add(use_.seconds, now, is_measured ? waited / seconds : unknown_figure);
  threads_ = std::move(threads);
}

void Meter::walk_pages(double kib, double now, const std::function<void()>& walk) {
  constexpr double seconds_per_gib = 0.01;
  constexpr double allowance_seconds = 0.04;
  constexpr double share = 0.0003;
  const double estimate = 0.001 + seconds_per_gib * kib / (1 << 20);
  if (charged_seconds_ + estimate > allowance_seconds + share * now) return;
  const double began = sys::own_cpu_seconds();
  walk();
  const double taken = sys::own_cpu_seconds() - began;
  walk_seconds_ += taken;
  // On a slow machine the first walks, of a program that has hardly started, must not use up the allowance.
  charged_seconds_ += std::min(taken, 2 * estimate);
}

void Meter::sample_memory(const std::vector<ProcessUse>& family, double now) {
  double resident = 0;
  double largest_private = 0;
  for (const auto& process : family) {
    resident += process.private_kib + process.shared_kib;
    largest_private = std::max(largest_private, process.private_kib);
  }
  // A walk is wasted on memory that is still growing.
  const bool is_steady = is_about(resident, std::exchange(last_resident_kib_, resident)) || resident < (1 << 18);
  const bool may_share = largest_private < 0.9 * resident;
  const auto is_walked = [&] {
    return walked_processes_ == size_of(family) && is_about(resident, walked_resident_kib_);
  };
  // Pages that were shared after a fork become private without a change in any process's own figures.
  if (may_share && is_steady && (!is_walked() || now >= next_share_walk_)) {
    walk_pages(resident, now, [&] {
      distinct_kib_ = 0;
      for (const auto& process : family) distinct_kib_ += proportional_kib(process.pid).value_or(0);
      walked_resident_kib_ = resident;
      walked_processes_ = size_of(family);
      next_share_walk_ = 1.5 * now;
    });
  }
  // Until the next walk, this is the least that it can be.
  const double kib = !may_share ? resident : std::max(largest_private, std::min(resident, distinct_kib_));
  // Processes that have exited show none.
  memory_.add(use_.seconds, now, resident > 0 ? kib / 1024 : unknown_figure);
  use_.memory_mib = std::fmax(use_.memory_mib, std::ceil(kib / 1024));
  // Files in /dev/shm count against a job's memory, and belong to no process.
  const double files =
      std::max(0.0, machine_shared_kib().value_or(0) - first_shared_kib_) * std::min(1.0, use_.cpus / use_.node_cpus);
  use_.most_memory_mib =
      std::fmax(use_.most_memory_mib, std::ceil(((may_share && is_walked() ? 1.1 * kib : resident) + files) / 1024));
  if (has_numa_ && is_steady && (now >= next_numa_walk_ || resident > 2 * numa_resident_kib_))
    walk_pages(resident, now, [&] { sample_numa(family, resident, now); });
}

void Meter::sample_numa(const std::vector<ProcessUse>& family, double resident_kib, double now) {
  next_numa_walk_ = 2 * now;
  // What is left as a program winds down says little.
  if (resident_kib < numa_resident_kib_ / 2) return;
  numa_resident_kib_ = resident_kib;
  NumaPages pages;
  for (const auto& process : family) read_numa_pages(process.pid, allotment_.numa, pages);
  double own = 0;
  double remote = 0;
  for (const auto& [node, kib] : pages.kib) (allotment_.numa.contains(node) ? own : remote) += kib;
  if (own + remote == 0) return;
  double lopsided = 0;
  for (const int node : allotment_.numa) lopsided += std::max(0.0, pages.kib[node] - own / allotment_.numa.size());
  const double all = std::max(own + remote, std::min(resident_kib, 1024 * use_.memory_mib));
  use_.remote_share = remote / all;
  use_.forced_share = pages.forced_kib / all;
  use_.lopsided_share = lopsided / all;
}

void Meter::count(const sys::Ending& ending) {
  ended_cpu_seconds_ += ending.cpu_seconds;
  use_.largest_process_kib = std::fmax(use_.largest_process_kib, static_cast<double>(ending.peak_memory_kib));
}

void Meter::finish(const std::vector<ProcessUse>& family, double now) {
  sample_cpu(family, now);
  // The three series must have points of one length.
  wait_.add(now, now, unknown_figure);
  memory_.add(now, now, unknown_figure);
  use_.seconds = now;
  use_.has_ended = true;
}

RankUse Meter::use() const {
  RankUse use = use_;
  use.most_memory_mib = std::fmax(use.most_memory_mib, std::ceil(use.largest_process_kib / 1024));
  if (!is_known(use.cpus)) return use;
  use.cpu = cpu_.series();
  use.wait = wait_.series();
  use.memory = memory_.series();
  return use;
}

}  // namespace launch
