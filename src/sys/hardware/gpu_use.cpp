#include "sys/hardware/gpu_use.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.hpp"
#include "model/intel_tiles.hpp"
#include "sys/files.hpp"
#include "sys/hardware/devices.hpp"

namespace launch {
namespace {

constexpr double bytes_per_mib = 1 << 20;

std::optional<double> scaled(std::optional<std::int64_t> value, double divisor) {
  return value ? std::optional(static_cast<double>(*value) / divisor) : std::nullopt;
}

std::optional<std::int64_t> sensor_of(const std::string& device, const Words& names) {
  for (const auto& monitor : sys::list_directory(device + "/hwmon")) {
    for (const auto& name : names) {
      if (const auto value = decimal(sys::read_line(fmt::format("{}/hwmon/{}/{}", device, monitor, name))))
        return value;
    }
  }
  return std::nullopt;
}

/// The directory that has an entry for each client of the card at `device`; empty where its driver keeps none.
std::string clients_directory(const std::string& device) {
  for (const auto& name : sys::list_directory(device + "/drm")) {
    std::string directory = fmt::format("{}/drm/{}/clients", device, name);
    if (sys::is_directory(directory)) {
      return directory;
    }
  }
  return "";
}

/// "1024 KiB", "3 MiB", or bytes.
double drm_mib(const std::string& text) {
  const auto [number, unit] = split_once(text, ' ');
  return scaled(decimal(number), unit == "MiB" ? 1 : unit == "KiB" ? 1024 : bytes_per_mib).value_or(0);
}

}  // namespace

std::vector<Gpu> named_gpus(GpuVendor vendor, const Words& names, const Environment& environment,
                            const std::string& root) {
  std::vector<Gpu> found;
  const bool names_tiles = vendor == GpuVendor::intel && counts_tiles(environment);
  for (Gpu gpu : devices::driver_gpus(root)) {
    for (int tile = 0; gpu.vendor == vendor && tile < (names_tiles ? gpu.tiles : 1); ++tile) {
      if (names_tiles) gpu.id = std::to_string(found.size());
      found.push_back(gpu);
    }
  }
  std::vector<Gpu> gpus;
  for (const auto& name : names) {
    const auto known = std::find_if(found.begin(), found.end(), [&](const Gpu& gpu) {
      return gpu.id == split_once(name, '.').first || (!gpu.uuid.empty() && gpu.uuid.starts_with(name));
    });
    gpus.emplace_back(known == found.end() ? Gpu{.vendor = vendor} : *known).id = name;
  }
  return gpus;
}

GpuReading read_amd_gpu(const Gpu& gpu, const std::string& root) {
  if (gpu.pci.empty()) return {};
  const std::string device = fmt::format("{}/sys/bus/pci/devices/{}", root, gpu.pci);
  const auto number = [&](const char* name) { return decimal(sys::read_line(device + "/" + name)); };
  return {scaled(number("gpu_busy_percent"), 100), scaled(number("mem_info_vram_used"), bytes_per_mib),
          scaled(number("mem_info_vram_total"), bytes_per_mib),
          scaled(sensor_of(device, {"power1_average", "power1_input"}), 1e6)};
}

Words nvidia_query() {
  return {"nvidia-smi", "--query-gpu=index,pci.bus_id,uuid,utilization.gpu,memory.used,memory.total,power.draw",
          "--format=csv,noheader,nounits", "-l", "2"};
}

std::optional<GpuReading> parse_nvidia_line(std::string_view line, const Gpu& gpu) {
  Words fields = split(line, ',');
  // It knows nothing of one MIG instance.
  if (fields.size() != 7 || gpu.id.starts_with("MIG-")) return std::nullopt;
  for (auto& field : fields) field = std::string(trim(field));
  // Its PCI domain has eight digits, and the kernel's four.
  const bool is_meant = !gpu.pci.empty()             ? lower_case(fields[1]).ends_with(gpu.pci)
                        : gpu.id.starts_with("GPU-") ? fields[2].starts_with(gpu.id)
                                                     : fields[0] == gpu.id;
  if (!is_meant) return std::nullopt;
  return GpuReading{scaled(decimal(fields[3]), 100), fraction(fields[4]), fraction(fields[5]), fraction(fields[6])};
}

void IntelGpuReader::find_clients() {
  clients_.clear();
  for (const int pid : sys::numbered_entries(root_ + "/proc")) {
    const std::string process = fmt::format("{}/proc/{}", root_, pid);
    for (const int fd : sys::numbered_entries(process + "/fd")) {
      if (sys::link_target(fmt::format("{}/fd/{}", process, fd)).starts_with("/dev/dri/"))
        clients_.push_back(fmt::format("{}/fdinfo/{}", process, fd));
    }
  }
}

std::optional<double> IntelGpuReader::growth(const std::string& counter, std::optional<std::int64_t> value) {
  if (!value) return std::nullopt;
  counters_[counter] = *value;
  const auto earlier = earlier_counters_.find(counter);
  return earlier == earlier_counters_.end() || earlier->second > *value
             ? std::nullopt
             : std::optional(static_cast<double>(*value - earlier->second));
}

std::optional<GpuReading> IntelGpuReader::read_sysfs_clients(const std::string& pci, double seconds) {
  const std::string directory = clients_directory(fmt::format("{}/sys/bus/pci/devices/{}", root_, pci));
  if (directory.empty()) {
    return std::nullopt;
  }
  std::map<std::string, double> busy_nanoseconds;  // By class of engine.
  double memory_bytes = 0;
  bool has_new_client = false;
  for (const auto& id : sys::list_directory(directory)) {
    const std::string client = fmt::format("{}/{}", directory, id);
    for (const auto& engine : sys::list_directory(client + "/busy")) {
      const std::string counter = fmt::format("{}/busy/{}", client, engine);
      const auto work = growth(counter, decimal(sys::read_line(counter)));
      busy_nanoseconds[engine] += work.value_or(0);
      has_new_client = has_new_client || !work;
    }
    const auto created = decimal(sys::read_line(client + "/total_device_memory_buffer_objects/created_bytes"));
    memory_bytes += static_cast<double>(created.value_or(0));
  }

  double busiest = 0;
  for (const auto& [engine, nanoseconds] : busy_nanoseconds) {
    busiest = std::max(busiest, nanoseconds);
  }
  GpuReading reading{.memory_mib = memory_bytes / bytes_per_mib};
  // A client's first reading shows no work, which does not mean that it did none.
  const bool may_have_missed_work = has_new_client && busiest == 0;
  if (seconds > 0 && !may_have_missed_work) {
    reading.busy_share = std::min(1.0, busiest / 1e9 / seconds);
  }
  return reading;
}

std::vector<GpuReading> IntelGpuReader::read(const std::vector<Gpu>& gpus, double seconds) {
  earlier_counters_ = std::exchange(counters_, {});
  std::map<std::string, std::map<std::string, double>> shares;  // By card and kind of engine.
  std::map<std::string, double> memory_mib;
  std::set<std::string> seen, with_new_client;
  for (const auto& path : clients_) {
    auto fields = devices::read_fields(path, ':');
    const std::string card = fields["drm-pdev"];
    const std::string client = card + " " + fields["drm-client-id"];
    if (card.empty() || !seen.insert(client).second) continue;
    const auto number = [&](const std::string& name) {
      return fields.contains(name) ? decimal(split_once(fields.at(name), ' ').first) : std::nullopt;
    };
    for (const auto& [name, text] : fields) {
      if (matches_any({"drm-resident-vram*", "drm-resident-local*"}, name)) memory_mib[card] += drm_mib(text);
      // i915 counts nanoseconds, and xe cycles.
      const bool counts_cycles = name.starts_with("drm-cycles-");
      if (!counts_cycles && (!name.starts_with("drm-engine-") || name.starts_with("drm-engine-capacity-"))) continue;
      const std::string engine = name.substr(name.find('-', 4) + 1);
      const auto work = growth(client + name, number(name));
      const auto whole = counts_cycles ? growth(client + engine, number("drm-total-cycles-" + engine)) : 1e9 * seconds;
      if (work && whole > 0) shares[card][engine] += *work / *whole;
      if (!work) with_new_client.insert(card);
    }
  }
  std::vector<GpuReading> readings;
  for (const auto& gpu : gpus) {
    GpuReading& reading = readings.emplace_back();
    if (gpu.pci.empty()) continue;
    // Only another card's counters show that a card without any is idle, and not unreadable.
    if (!shares.empty() && !with_new_client.contains(gpu.pci)) reading.busy_share = 0;
    for (const auto& [engine, share] : shares.contains(gpu.pci) ? shares.at(gpu.pci) : std::map<std::string, double>{})
      reading.busy_share = std::clamp(share, reading.busy_share.value_or(0), 1.0);
    if (memory_mib.contains(gpu.pci)) reading.memory_mib = memory_mib.at(gpu.pci);
    reading = read_sysfs_clients(gpu.pci, seconds).value_or(reading);
    const auto microjoules =
        growth(gpu.pci, sensor_of(fmt::format("{}/sys/bus/pci/devices/{}", root_, gpu.pci), {"energy1_input"}));
    if (microjoules && seconds > 0) reading.watts = *microjoules / 1e6 / seconds;
  }
  return readings;
}

}  // namespace launch
