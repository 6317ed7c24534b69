#pragma once

#include <map>
#include <optional>

#include "base/command.hpp"
#include "model/node.hpp"

/// How busy GPUs are. `root` goes before /proc and /sys, so that tests can stand a tree in for them.
namespace launch {

struct GpuReading {
  std::optional<double> busy_share, memory_mib, total_mib, watts;
};

/// The GPUs that a mask's `names` stand for. One that cannot be found has only its name.
std::vector<Gpu> named_gpus(GpuVendor vendor, const Words& names, const Environment& environment,
                            const std::string& root = "");

GpuReading read_amd_gpu(const Gpu& gpu, const std::string& root = "");

/// Prints a line for each GPU every few seconds, until it is killed.
Words nvidia_query();
/// Nothing unless the line is about `gpu`.
std::optional<GpuReading> parse_nvidia_line(std::string_view line, const Gpu& gpu);

/// Intel's drivers count the work of each process that has a GPU open, and the energy of each card. The kernel's own
/// drivers show the work in fdinfo. The i915 that Intel ships for its Max GPUs shows it in sysfs.
class IntelGpuReader {
 public:
  explicit IntelGpuReader(std::string root = "") : root_(std::move(root)) {}

  /// Looks through the descriptors of all our processes, which is slow.
  void find_clients();
  /// One for each of `gpus`, over the `seconds` since the last call.
  std::vector<GpuReading> read(const std::vector<Gpu>& gpus, double seconds);

 private:
  /// How much a counter has grown since the last call.
  std::optional<double> growth(const std::string& counter, std::optional<std::int64_t> value);

  /// The busy share and memory of the card at `pci`; nothing where its driver lists no clients in sysfs.
  std::optional<GpuReading> read_sysfs_clients(const std::string& pci, double seconds);

  std::string root_;
  Words clients_;  ///< Their fdinfo files.
  std::map<std::string, std::int64_t> counters_, earlier_counters_;
};

}  // namespace launch
