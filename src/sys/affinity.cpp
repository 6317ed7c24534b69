#include "sys/affinity.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/limits.hpp"
#include "sys/files.hpp"

namespace launch::sys {
namespace {

using Mask = std::vector<unsigned long>;
constexpr int word_bits = 8 * sizeof(unsigned long);
constexpr int most_memory_nodes = 4096;

// From linux/mempolicy.h, which lacks the last mode before Linux 5.15.
enum Mode { mode_default, mode_preferred, mode_bind, mode_interleave, mode_local, mode_preferred_many };
constexpr int ask_allowed_nodes = 4;

Mask mask_of(const IdSet& ids) {
  Mask mask(ids.back() / word_bits + 1);
  for (const int id : ids) mask[id / word_bits] |= 1UL << (id % word_bits);
  return mask;
}

IdSet ids_of(const Mask& mask) {
  std::vector<int> ids;
  for (int word = 0; word < size_of(mask); ++word) {
    for (auto bits = mask[word]; bits != 0; bits &= bits - 1) ids.push_back(word * word_bits + std::countr_zero(bits));
  }
  return IdSet(std::move(ids));
}

bool set_policy(Mode mode, const IdSet& nodes) {
  const Mask mask = mask_of(nodes);
  return syscall(SYS_set_mempolicy, mode, mask.data(), mask.size() * word_bits + 1) == 0;
}

}  // namespace

IdSet cpus_of_thread(int id) {
  Mask mask((limits::os_id + 1) / word_bits);
  const long bytes = syscall(SYS_sched_getaffinity, id, mask.size() * sizeof mask[0], mask.data());
  mask.resize(std::max(0L, bytes) / sizeof mask[0]);
  return ids_of(mask);
}

IdSet allowed_cpus() {
  IdSet cpus = cpus_of_thread(0);
  if (cpus.empty())
    throw system_error("read the CPU mask", "run on Linux, with sched_getaffinity allowed", exit_status::failed);
  return cpus;
}

int online_cpus() { return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)); }

IdSet allowed_memory_nodes() {
  Mask mask(most_memory_nodes / word_bits);
  syscall(SYS_get_mempolicy, nullptr, mask.data(), most_memory_nodes, nullptr, ask_allowed_nodes);
  return ids_of(mask);
}

void bind_cpus(const IdSet& cpus) {
  const Mask mask = mask_of(cpus);
  syscall(SYS_sched_setaffinity, 0, mask.size() * sizeof mask[0], mask.data());
  if (const IdSet held = allowed_cpus(); held != cpus) {
    throw Error(fmt::format("asked for CPUs {}, but the kernel gave {}", cpus.to_string(), held.to_string()),
                "name only CPUs that this job may use, or run with --no-bind", exit_status::failed);
  }
}

bool bind_memory(const IdSet& nodes, bool strict) {
  if (!strict) return set_policy(nodes.size() == 1 ? mode_preferred : mode_preferred_many, nodes);
  // Without NUMA, or in a container that forbids these calls on a machine of one node, all memory is node 0 anyway.
  if (!set_policy(mode_bind, nodes) && nodes == IdSet{0} && !exists("/sys/devices/system/node/node1")) return false;
  if (const MemoryPolicy held = memory_policy(); held.mode != "bind" || held.nodes != nodes) {
    throw Error(fmt::format("cannot bind memory to NUMA nodes {}; the allowed ones are {}", nodes.to_string(),
                            allowed_memory_nodes().to_string()),
                "name only nodes that this job may use", exit_status::failed);
  }
  return true;
}

MemoryPolicy memory_policy() {
  int mode = 0;
  Mask mask(most_memory_nodes / word_bits);
  if (syscall(SYS_get_mempolicy, &mode, mask.data(), most_memory_nodes, nullptr, 0) != 0) return {"unknown", {}};
  switch (mode & 0xff) {
    case mode_default:
    case mode_local:
      return {"default", {}};
    case mode_preferred:
    case mode_preferred_many:
      return {"prefer", ids_of(mask)};
    case mode_bind:
      return {"bind", ids_of(mask)};
    default:
      return {"interleave", ids_of(mask)};
  }
}

}  // namespace launch::sys
