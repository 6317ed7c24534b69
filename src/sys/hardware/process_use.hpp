#pragma once

#include <map>
#include <vector>

#include "base/id_set.hpp"
#include "base/text.hpp"

/// What processes use, from /proc. `root` goes before that, so that tests can stand a tree in for it.
namespace launch {

struct ProcessUse {
  int pid = 0;
  int parent = 0;
  std::string name;
  char state = '?';
  double own_cpu_seconds = 0;
  double cpu_seconds = 0;  ///< With that of the children that it has waited for.
  int threads = 0;
  bool ignores_children = false;  ///< So their CPU time is lost as they end.
  // Pages of files are left out of these two, since the kernel can drop them.
  double private_kib = 0;
  double shared_kib = 0;
  double peak_kib = 0;  ///< Of all its resident pages.
};

/// The processes below one. A node has thousands of others, so only those that are new are looked at.
class ProcessFamily {
 public:
  explicit ProcessFamily(int head, std::string root = "");

  /// Parents first. Leaves out the processes `spared`, and those below them.
  std::vector<ProcessUse> read(const std::vector<int>& spared);

 private:
  std::vector<int> newcomers();

  int head_;
  std::string root_;
  std::vector<int> members_;
  /// The kernel's latest process id at the last two readings. A process gets its id just before /proc shows it.
  std::int64_t earlier_id_, last_id_;
};

struct ThreadTimes {
  double run_seconds = 0;
  double wait_seconds = 0;  ///< For a CPU.

  /// These figures, with no more waiting than fits in the `seconds` since `earlier`. The kernel counts a wait only when
  /// it ends, so one that spans a sample would make a thread look like two. What is cut shows in the next samples.
  ThreadTimes fitted_after(const ThreadTimes& earlier, double seconds) const;
};

/// Adds a process's threads, by id. It adds none where the kernel keeps no such figures.
void read_thread_times(int pid, std::map<int, ThreadTimes>& threads, const std::string& root = "");

/// Those that run or wait for a CPU at this moment. One that ends while we read has run, so it is among them.
std::vector<int> ready_threads(int pid, const std::string& root = "");

/// Whether it is gone, or so far into its exit that it has given up its memory.
bool has_exited(int pid, const std::string& root = "");

/// A process's private and shared memory, with each page divided among those that map it. These two walk its page
/// tables, which takes some milliseconds for each GiB.
std::optional<double> proportional_kib(int pid, const std::string& root = "");

/// Private pages. Those that are interleaved on purpose are left out.
struct NumaPages {
  std::map<int, double> kib;  ///< By NUMA node.
  double forced_kib = 0;      ///< Outside `own`, by a policy that names other nodes.
};
void read_numa_pages(int pid, const IdSet& own, NumaPages& pages, const std::string& root = "");

/// The memory of the machine, or of some of its NUMA nodes.
std::optional<double> machine_memory_mib(const std::string& root = "");
/// Of all the machine's: what is shared memory, or files in tmpfs.
std::optional<double> machine_shared_kib(const std::string& root = "");
std::optional<double> numa_memory_mib(const IdSet& nodes, const std::string& root = "");

bool has_loaded_mpi(const ProcessUse& process);

/// "running", "sleeping in read".
std::string activity_of(const ProcessUse& process, const std::string& root = "");

}  // namespace launch
