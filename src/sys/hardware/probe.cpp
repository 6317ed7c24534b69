#include "sys/hardware/probe.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/affinity.hpp"
#include "sys/files.hpp"
#include "sys/hardware/devices.hpp"
#include "sys/hardware/topology.hpp"
#include "sys/host.hpp"

namespace launch {

Grant current_grant() { return {sys::allowed_cpus(), sys::allowed_memory_nodes(), sys::current_environment()}; }

Node probe_node(const std::string& root) {
  Node node = load_live_topology(root, devices::has_pci_gpu(root));
  std::vector<Gpu> gpus = devices::driver_gpus(root);
  for (const auto& card : node.gpus) {
    if (!devices::has_driver(root, card.vendor)) gpus.push_back(card);
    // hwloc knows machines, such as Frontier, on which a GPU is nearer to one L3 group than the kernel says.
    for (auto& gpu : gpus) {
      if (gpu.pci == card.pci && (gpu.near.empty() || gpu.near.includes(card.near))) gpu.near = card.near;
    }
  }
  node.gpus = std::move(gpus);
  node.nics = devices::active_nics(root);
  devices::find_pcie_paths(root, node);
  node.memory_limit_mib = cgroup_memory_limit_mib(root);
  node.cpu_quota = cgroup_cpu_quota(root);
  return node;
}

Node glance_at_node(const IdSet& cpus, bool with_gpus, const std::string& root) {
  const std::string system = root + "/sys/devices/system";
  const IdSet first_core =
      IdSet::parse(sys::read_line(fmt::format("{}/cpu/cpu{}/topology/thread_siblings_list", system, cpus.front())));
  Node node;
  IdSet rest = cpus;
  const auto add_domain = [&](int id, const IdSet& members) {
    node.domains.push_back({id, 0});
    for (const IdSet& core : {members & first_core, members - first_core}) {
      if (!core.empty()) node.cores.push_back({.cpus = core, .domain = id});
    }
    rest = rest - members;
  };
  const IdSet domains = IdSet::parse(sys::read_line(system + "/node/has_cpu"));
  for (const int id : domains) {
    if (!rest.empty())
      add_domain(id, rest & IdSet::parse(sys::read_line(fmt::format("{}/node/node{}/cpulist", system, id))));
  }
  if (domains.empty()) add_domain(0, cpus);
  if (with_gpus) node.gpus = devices::driver_gpus(root);
  node.nics = devices::active_nics(root);
  return node;
}

std::int64_t installed_memory_mib() {
  const std::string first_line = sys::read_line("/proc/meminfo");
  const Words words = split_on_space(first_line);
  return words.size() > 1 && words[0] == "MemTotal:" ? decimal(words[1]).value_or(0) / 1024 : 0;
}

}  // namespace launch
