#include "sys/hardware/topology.hpp"

#include <fmt/core.h>
#include <hwloc.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>

#include "base/limits.hpp"
#include "sys/files.hpp"
#include "sys/hardware/devices.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

/// Keeps the user's HWLOC_ variables from describing another machine, and plugins from loading: they are slow, and one
/// opens X displays. The program gets the variables back.
class QuietHwloc {
 public:
  explicit QuietHwloc(const std::string& root) {
    EnvironmentChanges quiet{{{"HWLOC_PLUGINS_PATH", ""}, {"HWLOC_HIDE_ERRORS", "2"}}, {}};
    if (!root.empty()) quiet.set["HWLOC_FSROOT"] = root;
    for (const auto& [name, value] : quiet.set) restore_.unset.push_back(name);
    for (const auto& [name, value] : sys::current_environment()) {
      if (!name.starts_with("HWLOC_")) continue;
      quiet.unset.push_back(name);
      restore_.set[name] = value;
    }
    sys::change_environment(quiet);
  }
  QuietHwloc(const QuietHwloc&) = delete;
  QuietHwloc& operator=(const QuietHwloc&) = delete;
  ~QuietHwloc() { sys::change_environment(restore_); }

 private:
  EnvironmentChanges restore_;
};

IdSet ids_of(hwloc_const_bitmap_t bitmap) {
  std::vector<int> ids;
  for (int id = hwloc_bitmap_first(bitmap); id >= 0 && id <= limits::os_id; id = hwloc_bitmap_next(bitmap, id))
    ids.push_back(id);
  return IdSet(std::move(ids));
}

std::vector<hwloc_obj_t> objects(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t object = nullptr; (object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr;) {
    found.push_back(object);
  }
  return found;
}

std::string info(hwloc_obj_t object, const std::string& name) {
  const char* value = hwloc_obj_get_info_by_name(object, name.c_str());
  return value == nullptr ? "" : value;
}

/// The nearest ordinary memory above `object`. High-bandwidth and GPU memory have a subtype, or come second.
hwloc_obj_t home_memory(hwloc_obj_t object) {
  hwloc_obj_t special = nullptr;
  for (; object != nullptr; object = object->parent) {
    for (hwloc_obj_t child = object->memory_first_child; child != nullptr; child = child->next_sibling) {
      if (child->type != HWLOC_OBJ_NUMANODE) continue;
      const std::string_view subtype = child->subtype == nullptr ? "DRAM" : child->subtype;
      if (subtype == "DRAM") return child;
      if (special == nullptr && subtype != "GPUMemory") special = child;
    }
  }
  return special;
}

/// Each CPU's kind, fastest first. hwloc also tells cores apart by their top frequency alone, which is no hybrid.
std::map<int, int> cpu_kinds(hwloc_topology_t topology) {
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> cpus(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  std::map<std::pair<std::string, std::int64_t>, IdSet, std::greater<>> by_design;
  for (int i = 0; i < hwloc_cpukinds_get_nr(topology, 0); ++i) {
    unsigned count = 0;
    hwloc_info_s* infos = nullptr;
    hwloc_cpukinds_get_info(topology, i, cpus.get(), nullptr, &count, &infos, 0);
    std::map<std::string, std::string> facts;
    for (unsigned k = 0; k < count; ++k) facts[infos[k].name] = infos[k].value;
    const std::int64_t capacity = facts["CoreType"].empty() ? decimal(facts["LinuxCapacity"]).value_or(0) : 0;
    by_design[{facts["CoreType"], capacity}].insert(ids_of(cpus.get()));  // "IntelCore" sorts after "IntelAtom".
  }
  std::map<int, int> kinds;
  int kind = -1;
  std::pair<std::string, std::int64_t> leader;
  for (const auto& [design, members] : by_design) {
    if (kind < 0 || design.first != leader.first || design.second < leader.second - leader.second / 5) {
      ++kind;
      leader = design;
    }
    for (const int cpu : members) kinds[cpu] = kind;
  }
  return kinds;
}

/// A NUMA node's memory less the huge pages that are set aside there, which ordinary allocations cannot use.
std::int64_t ordinary_memory_mib(hwloc_obj_t memory) {
  const auto& attributes = memory->attr->numanode;
  std::uint64_t bytes = attributes.local_memory;
  // hwloc sorts the page types by size, so the first is the ordinary page.
  for (unsigned i = 1; i < attributes.page_types_len; ++i) {
    const std::uint64_t reserved = attributes.page_types[i].size * attributes.page_types[i].count;
    bytes -= std::min(bytes, reserved);
  }
  return static_cast<std::int64_t>(bytes >> 20);
}

void read_cores(hwloc_topology_t topology, Node& node) {
  auto kinds = cpu_kinds(topology);
  std::map<int, std::int64_t> memory_mib;
  hwloc_obj_t previous = nullptr;
  for (hwloc_obj_t thread : objects(topology, HWLOC_OBJ_PU)) {
    if (thread->os_index > limits::os_id) continue;
    const int cpu = static_cast<int>(thread->os_index);
    const auto above = [&](hwloc_obj_type_t type) { return hwloc_get_ancestor_obj_by_type(topology, type, thread); };
    const auto position = [&](hwloc_obj_type_t type) {
      return above(type) == nullptr ? -1 : static_cast<int>(above(type)->logical_index);
    };
    if (above(HWLOC_OBJ_CORE) == nullptr || above(HWLOC_OBJ_CORE) != previous) {
      Core core{.package = std::max(0, position(HWLOC_OBJ_PACKAGE)),
                .cache = position(HWLOC_OBJ_L3CACHE),
                .kind = kinds[cpu]};
      if (hwloc_obj_t memory = home_memory(thread); memory != nullptr && memory->os_index <= limits::os_id) {
        core.domain = static_cast<int>(memory->os_index);
        memory_mib[core.domain] = ordinary_memory_mib(memory);
      }
      node.cores.push_back(std::move(core));
    }
    previous = above(HWLOC_OBJ_CORE);
    node.cores.back().cpus.insert(cpu);
  }
  for (const auto& [id, mib] : memory_mib) node.domains.push_back({id, mib});
}

std::vector<hwloc_obj_t> os_devices(hwloc_obj_t pci) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t child = pci->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type == HWLOC_OBJ_OS_DEVICE && child->name != nullptr) found.push_back(child);
  }
  return found;
}

std::string pcie_path_of(hwloc_obj_t pci) {
  Words bridges;
  for (hwloc_obj_t above = pci->parent; above != nullptr && above->type == HWLOC_OBJ_BRIDGE; above = above->parent) {
    const auto& below = above->attr->bridge.downstream.pci;
    bridges.insert(bridges.begin(), fmt::format("{:04x}:{:02x}", below.domain, below.secondary_bus));
  }
  return join(bridges, "/");
}

/// Adds a card, or each of its partitions, under the driver's own number where the file records that.
void add_gpu(hwloc_obj_t pci, Gpu card, Node& node) {
  std::vector<Gpu> numbered;
  for (hwloc_obj_t device : os_devices(pci)) {
    const std::string name = device->name;
    for (const char* size : {"CUDAGlobalMemorySize", "OpenCLGlobalMemorySize", "RSMIVRAMSize"}) {
      card.memory_mib = std::max(card.memory_mib, decimal(info(device, size)).value_or(0) / 1024);
    }
    if (name.starts_with("ze")) card.tiles = std::clamp(size_of(os_devices(device)), 1, 64);
    if (!name.starts_with("nvml") && !name.starts_with("rsmi")) continue;
    const std::string amd_uuid = info(device, "AMDUUID");
    numbered.push_back(
        {.id = name.substr(4), .uuid = amd_uuid.empty() ? info(device, "NVIDIAUUID") : "GPU-" + amd_uuid});
  }
  const int parts = std::max(1, size_of(numbered));
  if (numbered.empty()) {
    const auto is_alike = [&](const Gpu& gpu) { return gpu.vendor == card.vendor; };
    numbered.push_back({.id = "?" + std::to_string(std::count_if(node.gpus.begin(), node.gpus.end(), is_alike))});
  }
  card.memory_mib /= parts;
  for (const auto& part : numbered) {
    card.id = part.id;
    card.uuid = part.uuid;
    node.gpus.push_back(card);
  }
}

bool is_slingshot_interface(hwloc_obj_t pci, hwloc_obj_t device) {
  constexpr unsigned cray_vendor_id = 0x17db;
  if (device->attr->osdev.type != HWLOC_OBJ_OSDEV_NETWORK) return false;
  if (pci->attr->pcidev.vendor_id == cray_vendor_id) return true;
  return device->subtype != nullptr && std::string_view(device->subtype) == "Slingshot";
}

Fabric fabric_of_port(hwloc_obj_t pci, hwloc_obj_t device, int port) {
  constexpr unsigned ethernet_class_id = 0x0200;
  constexpr unsigned infiniband_class_id = 0x0207;
  const unsigned class_id = pci->attr->pcidev.class_id;
  if (class_id == ethernet_class_id) return Fabric::ethernet;
  if (class_id == infiniband_class_id) return Fabric::infiniband;
  // On Ethernet a port has no local identifier.
  if (info(device, fmt::format("Port{}LID", port)) == "0x0") return Fabric::ethernet;
  return Fabric::infiniband;
}

bool port_has_routable_gid(hwloc_obj_t device, int port) {
  for (int i = 0; i < 8; ++i) {
    if (devices::is_routable_gid(info(device, fmt::format("Port{}GID{}", port, i)))) return true;
  }
  return false;
}

/// Adds the usable ports of an InfiniBand or RoCE device.
void add_openfabrics_ports(hwloc_obj_t pci, hwloc_obj_t device, const IdSet& near, Node& node) {
  constexpr unsigned amazon_vendor_id = 0x1d0f;
  // Amazon's EFA poses as such a device, and is for libfabric alone.
  if (pci->attr->pcidev.vendor_id == amazon_vendor_id) return;
  const std::string name = device->name;
  for (int port = 1;; ++port) {
    const std::string state = info(device, fmt::format("Port{}State", port));
    if (state.empty()) return;
    const bool is_active = state == "4";
    const Fabric fabric = fabric_of_port(pci, device, port);
    const bool is_set_up = fabric == Fabric::infiniband || port_has_routable_gid(device, port);
    if (!is_active || !is_set_up) continue;
    const std::string port_name = port == 1 ? name : fmt::format("{}:{}", name, port);
    node.nics.push_back({port_name, fabric, 0, near, pcie_path_of(pci)});
  }
}

void add_ports(hwloc_obj_t pci, const IdSet& near, Node& node) {
  for (hwloc_obj_t device : os_devices(pci)) {
    if (is_slingshot_interface(pci, device)) {
      // A file has only the IP interface, hsnN or hsiN, which by convention belongs to cxiN.
      const std::string name = device->name;
      const std::string number = name.substr(name.find_last_not_of("0123456789") + 1);
      node.nics.push_back({"cxi" + number, Fabric::slingshot, 0, near, pcie_path_of(pci)});
    } else if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS) {
      add_openfabrics_ports(pci, device, near, node);
    }
  }
}

bool is_function_of_switch_bridge(hwloc_topology_t topology, hwloc_obj_t pci) {
  const auto& own = pci->attr->pcidev;
  hwloc_obj_t function_3 = hwloc_get_pcidev_by_busid(topology, own.domain, own.bus, own.dev, 3);
  if (function_3 == nullptr) {
    return false;
  }
  const auto& ids = function_3->attr->pcidev;
  return devices::is_switch_bridge(ids.vendor_id, ids.device_id, ids.class_id);
}

void read_devices(hwloc_topology_t topology, Node& node) {
  const auto address = [](hwloc_obj_t pci) {
    const auto& id = pci->attr->pcidev;
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", id.domain, id.bus, id.dev, id.func);
  };
  auto found = objects(topology, HWLOC_OBJ_PCI_DEVICE);
  std::sort(found.begin(), found.end(), [&](hwloc_obj_t a, hwloc_obj_t b) { return address(a) < address(b); });
  for (hwloc_obj_t pci : found) {
    const auto& id = pci->attr->pcidev;
    const IdSet near = ids_of(hwloc_get_non_io_ancestor_obj(topology, pci)->cpuset);
    if (const auto vendor = devices::gpu_vendor_of(id.vendor_id, id.class_id, id.bus)) {
      add_gpu(pci, {.vendor = *vendor, .pci = address(pci), .near = near, .pcie_path = pcie_path_of(pci)}, node);
    } else if (!os_devices(pci).empty() && !is_function_of_switch_bridge(topology, pci)) {
      add_ports(pci, near, node);
    }
  }
  // A card without a recorded number gets the lowest free one, in PCI order.
  for (auto& gpu : node.gpus) {
    for (int index = 0; !decimal(gpu.id); ++index) {
      const auto has_it = [&](const Gpu& other) {
        return other.vendor == gpu.vendor && other.id == std::to_string(index);
      };
      if (std::none_of(node.gpus.begin(), node.gpus.end(), has_it)) gpu.id = std::to_string(index);
    }
  }
  std::stable_sort(node.gpus.begin(), node.gpus.end(),
                   [](const Gpu& a, const Gpu& b) { return decimal(a.id) < decimal(b.id); });
}

/// Nothing where `choose_source` or the load fails.
std::optional<Node> load(const std::string& root, bool with_io,
                         const std::function<int(hwloc_topology_t)>& choose_source) {
  const QuietHwloc quiet(root);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return std::nullopt;
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(topology, hwloc_topology_destroy);
  if (with_io) hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (choose_source(topology) != 0 || hwloc_topology_load(topology) != 0) return std::nullopt;
  Node node;
  read_cores(topology, node);
  read_devices(topology, node);
  return node.cores.empty() ? std::nullopt : std::optional(std::move(node));
}

}  // namespace

Node load_live_topology(const std::string& root, bool with_io) {
  auto node = load(root, with_io, [](hwloc_topology_t topology) {
    // This back end moves the process over every CPU in turn, and adds nothing to what Linux tells.
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    // Placement needs only L3, and each other cache costs five files.
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
    return 0;
  });
  if (!node)
    throw Error("hwloc cannot read this machine's hardware", "check that /sys is mounted", exit_status::failed);
  return std::move(*node);
}

Node load_topology_file(const std::string& path) {
  const std::string xml = sys::read_input(path, "topology file");
  const auto version_at = xml.find("<topology version=\"");
  const std::string version = version_at == std::string::npos ? "1" : split(xml.substr(version_at, 40), '"')[1];
  if (decimal(split_once(version, '.').first) > 2) {
    throw Error(fmt::format("the topology file {} is in XML format {}, which is too new", in_quotes(path), version),
                "export it again with: lstopo --export-xml-flags v2 FILE.xml");
  }
  const bool complete = trim(xml).ends_with("</topology>");
  auto node = load("", true, [&](hwloc_topology_t topology) {
    return complete ? hwloc_topology_set_xmlbuffer(topology, xml.c_str(), size_of(xml) + 1) : -1;
  });
  if (!node) {
    throw Error(fmt::format("the topology file {} is {}", in_quotes(path),
                            complete ? "not one that hwloc can load" : "cut short, or is not hwloc XML"),
                "export it again on the node with: lstopo --whole-io FILE.xml");
  }
  return std::move(*node);
}

Node load_synthetic_topology(const std::string& description) {
  auto node = load("", false, [&](hwloc_topology_t topology) {
    return hwloc_topology_set_synthetic(topology, description.c_str());
  });
  if (!node)
    throw Error(in_quotes(description) + " is not a synthetic topology", "write it like: pack:2 numa:2 core:4 pu:2");
  return std::move(*node);
}

}  // namespace launch
