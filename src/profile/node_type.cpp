#include "profile/node_type.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

using document::Reader;
using document::Value;

/// Keys that a node type sets for all its groups of cores, and that a group may set for itself.
struct CoreTraits {
  std::vector<int> sibling_offsets;
  int cores_per_l3 = 0;
  int numa_memory_mib = 0;
};

CoreTraits read_traits(Reader& reader, CoreTraits traits) {
  if (const Value* offsets = reader.get("sibling_offsets", Value::Kind::array)) {
    traits.sibling_offsets.clear();
    for (const auto& offset : offsets->items) {
      document::expect_kind(offset, Value::Kind::integer);
      traits.sibling_offsets.push_back(
          from_origin(offset.origin, [&] { return parse_count(offset.text, 1, limits::os_id); }));
    }
  }
  traits.cores_per_l3 = reader.number("cores_per_l3", traits.cores_per_l3);
  traits.numa_memory_mib = reader.number("numa_memory_mib", traits.numa_memory_mib);
  return traits;
}

void read_cores(const Value& table, const CoreTraits& defaults, int threads_in_use, Node& node) {
  Reader reader(table);
  const IdSet first_cpus = reader.converted("cpus", IdSet::parse);
  const CoreTraits traits = read_traits(reader, defaults);
  const Core model{
      .package = reader.number("package"), .domain = reader.number("numa", -1), .kind = reader.number("kind")};
  const int l3 = reader.number("l3", -1);
  reader.finish();
  reader.require("cpus");

  std::vector<bool> used(2 * limits::os_id + 1);
  for (const int cpu : cpus_of(node)) used[cpu] = true;
  int position = 0;
  int cache = l3 >= 0 ? l3 : -1 - model.package;
  for (const int first : first_cpus) {
    if (l3 < 0 && traits.cores_per_l3 > 0 && position++ % traits.cores_per_l3 == 0) cache = first;
    Core core = model;
    core.cache = cache < 0 ? limits::os_id + std::min(model.package, limits::os_id) + 1 : cache;
    core.cpus = {first};
    for (const int offset : traits.sibling_offsets) {
      if (threads_in_use == 0 || core.cpus.size() < threads_in_use) core.cpus.insert(first + offset);
    }
    for (const int cpu : core.cpus) {
      if (used[cpu]) {
        throw Error(fmt::format("{}: CPU {} belongs to two cores", table.origin, cpu),
                    "list only each core's first hardware thread in cpus; sibling_offsets gives the others");
      }
      used[cpu] = true;
    }
    node.cores.push_back(std::move(core));
  }
  const auto is_listed = [&](const Domain& domain) { return domain.id == model.domain; };
  if (model.domain >= 0 && std::none_of(node.domains.begin(), node.domains.end(), is_listed)) {
    node.domains.push_back({model.domain, traits.numa_memory_mib});
  }
}

/// A device is next to `near`, a list of CPUs, or to all of the NUMA node `numa`.
IdSet read_locality(Reader& reader, const Value& table, const Node& node) {
  const IdSet listed = reader.converted("near", IdSet::parse);
  const int domain = reader.number("numa", -1);
  std::vector<int> near;
  for (const auto& core : node.cores) {
    if ((domain >= 0 && core.domain == domain) || core.cpus.intersects(listed)) {
      near.insert(near.end(), core.cpus.begin(), core.cpus.end());
    }
  }
  if (near.empty() && (domain >= 0 || !listed.empty())) {
    throw Error(fmt::format("{}: the device is next to no core of this node type", table.origin),
                "give a numa or near that the cores above have");
  }
  return IdSet(std::move(near));
}

void read_devices(Reader& reader, Node& node) {
  const auto choice = [&](const std::string& key, const Words& names, std::size_t fallback) {
    return reader.converted(
        key, [&](const std::string& text) { return parse_choice(text, names); }, names[fallback]);
  };
  const auto vendor = static_cast<GpuVendor>(choice("gpu_vendor", gpu_vendor_names(), 0));
  const int memory_mib = reader.number("gpu_memory_mib");
  const int tiles = std::clamp(reader.number("gpu_tiles", 1), 1, 64);
  for (const auto& table : reader.items("gpus", Value::Kind::array)) {
    Reader gpu(table);
    node.gpus.push_back({.vendor = vendor,
                         .id = gpu.text("id", std::to_string(node.gpus.size())),
                         .pci = gpu.text("pci"),
                         .near = read_locality(gpu, table, node),
                         .memory_mib = memory_mib,
                         .tiles = tiles,
                         .pcie_path = gpu.text("pcie_path")});
    gpu.finish();
  }
  const auto fabric = static_cast<Fabric>(choice("fabric", fabric_names(), 2));
  for (const auto& table : reader.items("nics", Value::Kind::array)) {
    Reader nic(table);
    node.nics.push_back({.name = nic.text("name"),
                         .fabric = fabric,
                         .near = read_locality(nic, table, node),
                         .pcie_path = nic.text("pcie_path")});
    nic.finish();
    nic.require("name");
  }
}

}  // namespace

NodeType read_node_type(const Value& table) {
  Reader reader(table);
  reader.text("like");
  NodeType type{.name = lower_case(table.key),
                .architecture = reader.text("architecture"),
                .constraint = reader.text("constraint"),
                .queue = reader.text("queue"),
                .shared_queue = reader.text("shared_queue"),
                .nodes = reader.number("nodes"),
                .larger = lower_case(reader.text("larger")),
                .gpu_type = reader.text("gpu_type"),
                .measured_memory = reader.flag("measured_memory"),
                .request_gpus = reader.flag("request_gpus", true)};
  const CoreTraits traits = read_traits(reader, {});
  const int threads_in_use = reader.number("threads_in_use");
  for (const auto& group : reader.items("cores", Value::Kind::array))
    read_cores(group, traits, threads_in_use, type.node);
  const int threads = type.node.cores.empty() ? 1 : type.node.cores.front().cpus.size();
  type.threads_per_core = std::max(1, reader.number("scheduler_cpus_per_core", threads));
  type.node.memory_limit_mib = reader.number("memory_limit_mib");
  read_devices(reader, type.node);

  const IdSet reserved = reader.converted("reserved_cpus", IdSet::parse);
  for (const auto& core : type.node.cores) {
    if (core.cpus.intersects(reserved)) type.reserved_cpus.insert(core.cpus);
  }
  reader.finish();
  type.node = restricted_to(type.node, cpus_of(type.node) - type.reserved_cpus);
  if (type.node.cores.empty()) {
    throw Error(fmt::format("{}: node type {} has no usable core", table.origin, table.key),
                "list them, as in: cores = [{cpus = \"0-15\", numa = 0}]");
  }
  return type;
}

}  // namespace launch
