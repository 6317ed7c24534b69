#pragma once

#include <cstdint>
#include <string>

#include "model/plan.hpp"
#include "model/site.hpp"

/// This node's hardware. `root` goes before /proc, /sys and /dev, so that tests can stand a tree in for them.
namespace launch {

/// What this process was given.
Grant current_grant();

/// All of the node, through hwloc: every GPU that we may open, before any mask, and the cgroups' memory limit.
Node probe_node(const std::string& root = "");

/// Enough of the node for its fingerprint, from a few small files. Only the first of `cpus` is grouped into a core.
Node glance_at_node(const IdSet& cpus, bool with_gpus, const std::string& root = "");

/// The node in an hwloc 1 or 2 XML file. Refuses a file that it cannot load, and never falls back to this machine.
Node load_topology_file(const std::string& path);
/// The node that an hwloc synthetic description such as "pack:2 numa:2 core:4 pu:2" stands for.
Node load_synthetic_topology(const std::string& description);

/// The least of the memory limits of our cgroups and their ancestors, v1 or v2. 0 for none.
std::int64_t cgroup_memory_limit_mib(const std::string& root = "");

/// Likewise for CPU time, as Node::cpu_quota has it.
int cgroup_cpu_quota(const std::string& root = "");

/// Whether this node's own ucx.conf names UCX's devices.
bool node_configures_ucx(const std::string& root = "");

/// Looks at every ucx.conf and nccl.conf that the libraries would read, as far as the environment shows where.
NicConfigs find_nic_configs(const Environment& environment);

/// The file in which our cgroup counts the processes that the kernel killed for memory...
std::string cgroup_oom_file(const std::string& root = "");
/// ...and that count; 0 where it cannot be read.
std::int64_t oom_kills(const std::string& file);

/// As the kernel counts it; 0 where it does not say.
std::int64_t installed_memory_mib();

}  // namespace launch
