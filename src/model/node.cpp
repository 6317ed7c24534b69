#include "model/node.hpp"

#include <algorithm>

namespace launch {

const Words& gpu_vendor_names() {
  static const Words names = {"nvidia", "amd", "intel"};
  return names;
}

const Words& fabric_names() {
  static const Words names = {"ethernet", "slingshot", "infiniband"};
  return names;
}

IdSet cpus_of(const Node& node) {
  std::vector<int> cpus;
  for (const auto& core : node.cores) cpus.insert(cpus.end(), core.cpus.begin(), core.cpus.end());
  return IdSet(std::move(cpus));
}

int hardware_threads_of(const Node& node) {
  int most = 1;
  for (const auto& core : node.cores) most = std::max(most, core.cpus.size());
  return most;
}

IdSet domains_of(const Node& node, const IdSet& cpus) {
  IdSet domains;
  for (const auto& core : node.cores) {
    if (core.domain >= 0 && core.cpus.intersects(cpus)) domains.insert(core.domain);
  }
  return domains;
}

std::int64_t memory_mib_of(const Node& node) {
  std::int64_t total = 0;
  for (const auto& domain : node.domains) total += domain.memory_mib;
  if (node.memory_limit_mib == 0) return total;
  return total == 0 ? node.memory_limit_mib : std::min(total, node.memory_limit_mib);
}

Node restricted_to(Node node, const IdSet& cpus) {
  for (auto& core : node.cores) core.cpus = core.cpus & cpus;
  std::erase_if(node.cores, [](const Core& core) { return core.cpus.empty(); });
  const IdSet domains = domains_of(node, cpus);
  std::erase_if(node.domains, [&](const Domain& domain) { return !domains.contains(domain.id); });
  return node;
}

Node estimated_node(int packages, int cores, int threads_per_core, int gpus, std::int64_t memory_mib) {
  Node node;
  packages = std::clamp(packages, 1, cores);
  for (int package = 0; package < packages; ++package) node.domains.push_back({package, memory_mib / packages});
  for (int i = 0; i < cores; ++i) {
    Core core{.package = i * packages / cores, .domain = i * packages / cores};
    for (int thread = 0; thread < threads_per_core; ++thread) core.cpus.insert(i + thread * cores);
    node.cores.push_back(std::move(core));
  }
  for (int i = 0; i < gpus; ++i) node.gpus.push_back({.id = std::to_string(i)});
  return node;
}

}  // namespace launch
