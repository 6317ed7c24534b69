#include "sys/hardware/devices.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "sys/files.hpp"

namespace launch::devices {
namespace {

constexpr const char* nvidia_directory = "/proc/driver/nvidia/gpus";
constexpr const char* amd_directory = "/sys/class/kfd/kfd/topology/nodes";

std::string pci_directory(const std::string& root, const std::string& address) {
  return fmt::format("{}/sys/bus/pci/devices/{}", root, address);
}

IdSet cpus_near(const std::string& device) { return IdSet::parse(sys::read_line(device + "/local_cpulist")); }

unsigned hexadecimal(const std::string& text) { return static_cast<unsigned>(std::strtoul(text.c_str(), nullptr, 16)); }

std::optional<GpuVendor> vendor_at(const std::string& root, const std::string& address) {
  const std::string device = pci_directory(root, address);
  const unsigned class_id = hexadecimal(sys::read_line(device + "/class")) >> 8;
  if (class_id >> 8 != 0x03 && class_id >> 8 != 0x12) return std::nullopt;
  return gpu_vendor_of(hexadecimal(sys::read_line(device + "/vendor")), class_id,
                       hexadecimal(split_once(address, ':').second));
}

/// The names of a card's MIG compute instances that we may use, in the form that needs no NVML to find out.
Words mig_instances(const std::string& root, const std::string& minor, const std::string& uuid) {
  Words names;
  const std::string card = fmt::format("{}/proc/driver/nvidia/capabilities/gpu{}/mig", root, minor);
  for (const auto& instance : sys::list_directory(card)) {
    for (const auto& part : sys::list_directory(fmt::format("{}/{}", card, instance))) {
      if (!instance.starts_with("gi") || !part.starts_with("ci")) continue;
      const std::string capability =
          read_fields(fmt::format("{}/{}/{}/access", card, instance, part), ':')["DeviceFileMinor"];
      const std::string device = fmt::format("{}/dev/nvidia-caps/nvidia-cap{}", root, capability);
      if (!sys::exists(root + "/dev/nvidia-caps") || sys::open_to_read(device)) {
        names.push_back(fmt::format("MIG-{}/{}/{}", uuid, instance.substr(2), part.substr(2)));
      }
    }
  }
  return names;
}

void add_nvidia_gpus(const std::string& root, std::vector<Gpu>& gpus) {
  // Where no device file has been made yet, the first CUDA program makes them all.
  const bool files_made = sys::exists(root + "/dev/nvidiactl");
  int index = 0;
  for (const auto& address : sys::list_directory(root + nvidia_directory)) {
    auto fields = read_fields(fmt::format("{}{}/{}/information", root, nvidia_directory, address), ':');
    const std::string& minor = fields["Device Minor"];
    if (fields["GPU Excluded"] == "Yes" || (files_made && !sys::is_accessible(root + "/dev/nvidia" + minor))) continue;
    Gpu gpu{.id = std::to_string(index++), .pci = lower_case(address), .uuid = fields["GPU UUID"]};
    // The driver prints question marks until the card has been initialised.
    if (contains(gpu.uuid, "?")) gpu.uuid.clear();
    gpu.near = cpus_near(pci_directory(root, gpu.pci));
    const Words instances = gpu.uuid.empty() ? Words{} : mig_instances(root, minor, gpu.uuid);
    if (instances.empty()) gpus.push_back(gpu);
    for (const auto& name : instances) {
      gpu.id = name;
      gpus.push_back(gpu);
    }
  }
}

/// ROCm numbers GPUs in the order of the kernel's topology nodes, which is not PCI order.
void add_amd_gpus(const std::string& root, std::vector<Gpu>& gpus) {
  int index = 0;
  for (const auto& node : sys::list_directory(root + amd_directory)) {
    const std::string directory = fmt::format("{}{}/{}", root, amd_directory, node);
    auto fields = read_fields(directory + "/properties", ' ');
    const auto number = [&](const char* name) { return std::strtoull(fields[name].c_str(), nullptr, 10); };
    if (number("simd_count") == 0 || !sys::is_accessible(root + "/dev/dri/renderD" + fields["drm_render_minor"]))
      continue;
    const auto location = number("location_id");
    const std::string slot =
        fmt::format("{:04x}:{:02x}:{:02x}", number("domain"), location >> 8 & 0xff, location >> 3 & 0x1f);
    Gpu gpu{.vendor = GpuVendor::amd, .id = std::to_string(index++), .pci = fmt::format("{}.{}", slot, location & 7)};
    // A partition has its number where a PCI function would be.
    if (!vendor_at(root, gpu.pci)) gpu.pci = slot + ".0";
    if (number("unique_id") != 0) gpu.uuid = fmt::format("GPU-{:016x}", number("unique_id"));
    gpu.near = cpus_near(pci_directory(root, gpu.pci));
    gpu.memory_mib =
        decimal(read_fields(directory + "/mem_banks/0/properties", ' ')["size_in_bytes"]).value_or(0) >> 20;
    gpus.push_back(std::move(gpu));
  }
}

Words intel_addresses(const std::string& root) {
  Words addresses;
  for (const char* driver : {"i915", "xe"}) {
    for (const auto& name : sys::list_directory(fmt::format("{}/sys/bus/pci/drivers/{}", root, driver))) {
      if (contains(name, ":") && vendor_at(root, name)) addresses.push_back(name);
    }
  }
  std::sort(addresses.begin(), addresses.end());
  return addresses;
}

void add_intel_gpus(const std::string& root, std::vector<Gpu>& gpus) {
  int index = 0;
  for (const auto& address : intel_addresses(root)) {
    const std::string device = pci_directory(root, address);
    const auto count = [](const Words& names, std::string_view prefix) {
      return static_cast<int>(
          std::count_if(names.begin(), names.end(), [&](const auto& n) { return n.starts_with(prefix); }));
    };
    bool accessible = false;
    int tiles = std::max(1, count(sys::list_directory(device), "tile"));
    for (const auto& name : sys::list_directory(device + "/drm")) {
      if (name.starts_with("renderD")) accessible = sys::is_accessible(root + "/dev/dri/" + name);
      if (name.starts_with("card"))
        tiles = std::max(tiles, count(sys::list_directory(device + "/drm/" + name + "/gt"), "gt"));
    }
    if (!accessible) continue;
    gpus.push_back({.vendor = GpuVendor::intel,
                    .id = std::to_string(index++),
                    .pci = address,
                    .near = cpus_near(device),
                    .tiles = tiles});
  }
}

/// Whether the RDMA device of this name is for managing switches, and carries no program's data.
bool is_for_management(const std::string& root, const std::string& name) {
  // ConnectX-8 has a second device for subnet management packets. UCX leaves it out too.
  if (name.starts_with("smi")) {
    return true;
  }
  const std::string address = base_name(sys::real_path(fmt::format("{}/sys/class/infiniband/{}/device", root, name)));
  const std::string function_3 = pci_directory(root, split_once(address, '.').first + ".3");
  const auto id = [&](const char* file) { return hexadecimal(sys::read_line(function_3 + file)); };
  return is_switch_bridge(id("/vendor"), id("/device"), id("/class") >> 8);
}

/// `port` is a port's directory in sysfs.
bool has_routable_gid(const std::string& port) {
  for (int i = 0; i < 8; ++i) {
    if (is_routable_gid(sys::read_line(fmt::format("{}/gids/{}", port, i)))) return true;
  }
  return false;
}

/// The fabric of a port that is active and that UCX can use; nothing for any other. Both are directories in sysfs.
std::optional<Fabric> usable_fabric(const std::string& device, const std::string& port) {
  const std::string layer = sys::read_line(port + "/link_layer");
  const bool is_active = sys::read_line(port + "/state").starts_with("4:");
  if (!is_active) return std::nullopt;
  if (layer == "InfiniBand") return Fabric::infiniband;
  if (layer != "Ethernet" || !has_routable_gid(port)) return std::nullopt;
  // An RNIC speaks iWARP, which UCX does not.
  if (contains(sys::read_line(device + "/node_type"), "RNIC")) return std::nullopt;
  return Fabric::ethernet;
}

/// Adds the usable ports of the InfiniBand or RoCE device `name`.
void add_rdma_ports(const std::string& root, const std::string& name, std::vector<Nic>& nics) {
  const std::string device = fmt::format("{}/sys/class/infiniband/{}", root, name);
  for (const auto& number : sys::list_directory(device + "/ports")) {
    const std::string port = fmt::format("{}/ports/{}", device, number);
    const auto fabric = usable_fabric(device, port);
    if (!fabric) continue;
    const std::string rate = sys::read_line(port + "/rate");
    nics.push_back({.name = number == "1" ? name : name + ":" + number,
                    .fabric = *fabric,
                    .rate_gbps = static_cast<int>(std::strtol(rate.c_str(), nullptr, 10)),
                    .near = cpus_near(device + "/device")});
  }
}

void add_slingshot_nics(const std::string& root, std::vector<Nic>& nics) {
  constexpr int slingshot_gbps = 200;
  for (const auto& name : sys::list_directory(root + "/sys/class/cxi")) {
    const std::string device = fmt::format("{}/sys/class/cxi/{}/device", root, name);
    const Words interfaces = sys::list_directory(device + "/net");
    const bool down = !interfaces.empty() && sys::read_line(device + "/net/" + interfaces[0] + "/operstate") == "down";
    if (!down) nics.push_back({name, Fabric::slingshot, slingshot_gbps, cpus_near(device)});
  }
}

}  // namespace

bool is_switch_bridge(unsigned vendor_id, unsigned device_id, unsigned class_id) {
  constexpr unsigned mellanox = 0x15b3;
  constexpr unsigned connectx_7 = 0x1021;
  constexpr unsigned infiniband_controller = 0x0207;
  return vendor_id == mellanox && device_id == connectx_7 && class_id == infiniband_controller;
}

std::map<std::string, std::string> read_fields(const std::string& path, char separator) {
  std::map<std::string, std::string> fields;
  for (const auto& line : split(sys::try_read(path).value_or(""), '\n')) {
    const auto [name, value] = split_once(line, separator);
    fields[name] = trim(value);
  }
  return fields;
}

std::optional<GpuVendor> gpu_vendor_of(unsigned vendor_id, unsigned class_id, unsigned bus) {
  const bool is_display = class_id >> 8 == 0x03;
  if (!is_display && class_id >> 8 != 0x12) return std::nullopt;
  if (vendor_id == 0x10de) return GpuVendor::nvidia;
  if (vendor_id == 0x1002) return GpuVendor::amd;
  // Intel's integrated graphics sit on the root bus, and its accelerators of class 12 are not GPUs.
  if (vendor_id == 0x8086 && is_display && bus != 0) return GpuVendor::intel;
  return std::nullopt;
}

bool has_pci_gpu(const std::string& root) {
  const Words addresses = sys::list_directory(root + "/sys/bus/pci/devices");
  return std::any_of(addresses.begin(), addresses.end(), [&](const auto& address) { return vendor_at(root, address); });
}

bool has_driver(const std::string& root, GpuVendor vendor) {
  if (vendor == GpuVendor::intel) return !intel_addresses(root).empty();
  return sys::exists(root + (vendor == GpuVendor::nvidia ? nvidia_directory : amd_directory));
}

std::vector<Gpu> driver_gpus(const std::string& root) {
  std::vector<Gpu> gpus;
  add_nvidia_gpus(root, gpus);
  add_amd_gpus(root, gpus);
  add_intel_gpus(root, gpus);
  return gpus;
}

void find_pcie_paths(const std::string& root, Node& node) {
  const auto path_of = [](const std::string& device) {
    const std::string above = sys::parent_of(sys::real_path(device));
    const auto host_bridge = above.rfind("/pci");
    return host_bridge == std::string::npos || !contains(above.substr(host_bridge), ":")
               ? ""
               : above.substr(host_bridge + 1);
  };
  for (auto& gpu : node.gpus) gpu.pcie_path = path_of(pci_directory(root, gpu.pci));
  for (auto& nic : node.nics) {
    nic.pcie_path =
        path_of(fmt::format("{}/sys/class/{}/{}/device", root, nic.fabric == Fabric::slingshot ? "cxi" : "infiniband",
                            split_once(nic.name, ':').first));
  }
}

bool is_routable_gid(std::string_view gid) {
  return gid.starts_with("0000:0000:0000:0000:0000:ffff:") || gid.starts_with('2') || gid.starts_with("fc") ||
         gid.starts_with("fd");
}

std::vector<Nic> active_nics(const std::string& root) {
  std::vector<Nic> nics;
  for (const auto& name : sys::list_directory(root + "/sys/class/infiniband")) {
    if (!is_for_management(root, name)) add_rdma_ports(root, name, nics);
  }
  add_slingshot_nics(root, nics);
  return nics;
}

}  // namespace launch::devices
