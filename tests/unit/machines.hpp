#pragma once

#include <string>

#include "plan/planner.hpp"
#include "sys/hardware/probe.hpp"

namespace launch {

/// The CPUs of the cores whose `field` is `value`.
inline IdSet cpus_where(const Node& node, int Core::*field, int value) {
  IdSet cpus;
  for (const auto& core : node.cores) {
    if (core.*field == value) cpus.insert(core.cpus);
  }
  return cpus;
}

/// A synthetic node whose GPU number n is next to the group `places[n]`.
inline Node node_with_gpus(const std::string& description, int Core::*level, const std::vector<int>& places,
                           GpuVendor vendor = GpuVendor::nvidia) {
  Node node = load_synthetic_topology(description);
  for (const int place : places) {
    const std::string id = std::to_string(node.gpus.size());
    node.gpus.push_back({.vendor = vendor, .id = id, .pci = "pci" + id, .near = cpus_where(node, level, place)});
  }
  return node;
}

inline Node frontier_like() {
  return node_with_gpus("pack:1 numa:4 l3:2 core:8 pu:1", &Core::cache, {6, 7, 2, 3, 0, 1, 4, 5}, GpuVendor::amd);
}

/// The columns of a plan, as the wrapper would be given them.
inline std::string cpus_text(const Plan& plan) { return column_text(table_of(plan).cpus).value_or("?"); }
inline std::string gpus_text(const Plan& plan) { return column_text(table_of(plan).gpus).value_or("?"); }
inline std::string nics_text(const Plan& plan) { return column_text(table_of(plan).nics).value_or("?"); }

}  // namespace launch
