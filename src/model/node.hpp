#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/id_set.hpp"
#include "base/text.hpp"

namespace launch {

/// In order of preference, where a node has equally many of each.
enum class GpuVendor { nvidia, amd, intel };
/// Slowest first, where rates are not known.
enum class Fabric { ethernet, slingshot, infiniband };

/// The enumerators' names, in their order.
const Words& gpu_vendor_names();
const Words& fabric_names();

struct Core {
  IdSet cpus;  ///< Its usable hardware threads. Never empty.
  int package = 0;
  int domain = -1;  ///< The NUMA node's OS number; -1 where it has no usable local memory.
  int cache = -1;   ///< Cores with the same number share an L3 cache.
  int kind = 0;     ///< On a hybrid CPU; 0 is the fastest.
};

/// A NUMA node that has both host memory and usable cores.
struct Domain {
  int id = 0;
  std::int64_t memory_mib = 0;
};

/// One entry of a GPU mask: a card, a partition or an instance.
struct Gpu {
  GpuVendor vendor = GpuVendor::nvidia;
  std::string id;    ///< The word that goes into the mask. Opaque.
  std::string pci;   ///< Empty where unknown. Partitions share their card's.
  std::string uuid;  ///< Empty where unknown.
  IdSet near;        ///< The nearest CPUs; empty where unknown.
  std::int64_t memory_mib = 0;
  int tiles = 1;
  std::string pcie_path;  ///< The bridges above it, from the host's down, joined by "/". Empty where unknown.
};

/// An active port of a fast fabric.
struct Nic {
  std::string name;  ///< "mlx5_0"; a port other than the first is "mlx5_0:2".
  Fabric fabric = Fabric::infiniband;
  int rate_gbps = 0;  ///< 0 where unknown.
  IdSet near;
  std::string pcie_path;
};

/// The hardware of one node that a job may use.
struct Node {
  std::vector<Core> cores;
  std::vector<Domain> domains;
  std::vector<Gpu> gpus;  ///< In the driver's order.
  std::vector<Nic> nics;
  int cpu_quota = 0;  ///< The whole CPUs' worth of time that a cgroup allows, and at least 1; 0 for no limit.
  std::int64_t memory_limit_mib = 0;  ///< From a cgroup or the scheduler; 0 for none.
};

IdSet cpus_of(const Node& node);
/// The most that one of its cores has.
int hardware_threads_of(const Node& node);
/// The NUMA nodes of those of `cpus` that the node has.
IdSet domains_of(const Node& node, const IdSet& cpus);
/// The smaller of the hardware's memory and the limit.
std::int64_t memory_mib_of(const Node& node);
/// The node with no CPU but `cpus`, and no domain that is left without one.
Node restricted_to(Node node, const IdSet& cpus);
/// A node known only by counts, numbered as Linux usually does. It has no locality worth trusting.
Node estimated_node(int packages, int cores, int threads_per_core, int gpus, std::int64_t memory_mib);

}  // namespace launch
