#pragma once

#include <string>

#include "base/id_set.hpp"

namespace launch::sys {

IdSet allowed_cpus();
/// Empty where the thread is gone.
IdSet cpus_of_thread(int id);
int online_cpus();
/// Empty on a kernel without NUMA, or where it may not be asked.
IdSet allowed_memory_nodes();

/// Binds this process, and reads the mask back: the kernel drops CPUs that it lacks in silence. Throws on a difference.
void bind_cpus(const IdSet& cpus);
/// Prefers `nodes`, or if `strict` allows no others. A preference that the kernel cannot take is dropped, since its
/// default, the nearest memory, is nearly the same; then the result is false. Throws where a strict binding fails.
bool bind_memory(const IdSet& nodes, bool strict);

struct MemoryPolicy {
  std::string mode;  ///< default, prefer, bind, interleave; or unknown, where the kernel may not be asked.
  IdSet nodes;

  std::string to_string() const { return nodes.empty() ? mode : mode + ":" + nodes.to_string(); }
};
MemoryPolicy memory_policy();

}  // namespace launch::sys
