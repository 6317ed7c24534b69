#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.hpp"

/// GPUs and NICs as the kernel's drivers describe them, without hwloc or a vendor's library.
namespace launch::devices {

/// A file of "name value" or "name: value" lines.
std::map<std::string, std::string> read_fields(const std::string& path, char separator);

/// The vendor of a PCI device that is a GPU to compute on; nothing for any other device.
std::optional<GpuVendor> gpu_vendor_of(unsigned vendor_id, unsigned class_id, unsigned bus);

/// Whether any PCI device is such a GPU.
bool has_pci_gpu(const std::string& root);
/// Whether `vendor`'s compute driver is loaded, so that `driver_gpus` has the last word on its GPUs.
bool has_driver(const std::string& root, GpuVendor vendor);
/// The GPUs, partitions and MIG instances that we may open, numbered as their driver will number them for us.
std::vector<Gpu> driver_gpus(const std::string& root);

/// Fills in those of the node's GPUs and NICs.
void find_pcie_paths(const std::string& root, Node& node);

/// Whether a GID is made from an IP address that other hosts can reach, as that of a RoCE port that is set up is.
bool is_routable_gid(std::string_view gid);

/// Whether a card whose PCI function 3 has these ids leads only to the node's own NVLink switches.
///
/// HGX B200 and B300 boards reach their switches through a ConnectX-7 with four InfiniBand functions. A network card
/// has at most two, and its virtual functions have another device id. NVIDIA's own mark, SW_MNG in the vital product
/// data, can be read only by root.
bool is_switch_bridge(unsigned vendor_id, unsigned device_id, unsigned class_id);

/// The active InfiniBand, RoCE and Slingshot ports.
std::vector<Nic> active_nics(const std::string& root);

}  // namespace launch::devices
