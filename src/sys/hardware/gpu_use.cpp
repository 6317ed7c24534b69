#include "sys/hardware/gpu_use.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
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

/// Adds up the work and memory of each card's clients, from their fdinfo files.
class FdinfoTotals {
 public:
  /// How much a counter has grown since the last reading, which was `seconds` ago.
  using Growth = std::function<std::optional<double>(const std::string& counter, std::optional<std::int64_t> value)>;

  FdinfoTotals(Growth growth, double seconds) : growth_(std::move(growth)), seconds_(seconds) {}

  /// A client counts once, however many descriptors it has.
  void add_file(const std::string& path) {
    Client client{.fields = devices::read_fields(path, ':')};
    client.card = client.fields["drm-pdev"];
    client.key = client.card + " " + client.fields["drm-client-id"];
    if (client.card.empty() || !seen_.insert(client.key).second) return;
    for (const auto& [name, text] : client.fields) {
      if (matches_any({"drm-resident-vram*", "drm-resident-local*"}, name)) memory_mib_[client.card] += drm_mib(text);
      if (counts_cycles(name) || counts_nanoseconds(name)) add_work(client, name);
    }
  }

  /// The memory of the card at `pci`, and the share of its busiest kind of engine.
  GpuReading reading_of(const std::string& pci) const {
    GpuReading reading;
    // Only another card's counters show that a card without any is idle, and not unreadable.
    if (!shares_.empty() && !with_new_client_.contains(pci)) reading.busy_share = 0;
    if (shares_.contains(pci)) {
      for (const auto& [engine, share] : shares_.at(pci)) {
        reading.busy_share = std::clamp(share, reading.busy_share.value_or(0), 1.0);
      }
    }
    if (memory_mib_.contains(pci)) reading.memory_mib = memory_mib_.at(pci);
    return reading;
  }

 private:
  struct Client {
    std::map<std::string, std::string> fields;
    std::string card;
    std::string key;  ///< Tells it from the clients of all cards.

    std::optional<std::int64_t> number(const std::string& name) const {
      if (!fields.contains(name)) return std::nullopt;
      return decimal(split_once(fields.at(name), ' ').first);
    }
  };

  // xe counts cycles, and i915 nanoseconds.
  static bool counts_cycles(const std::string& name) { return name.starts_with("drm-cycles-"); }
  static bool counts_nanoseconds(const std::string& name) {
    return name.starts_with("drm-engine-") && !name.starts_with("drm-engine-capacity-");
  }

  /// `name` is the field that counts the client's work on one kind of engine.
  void add_work(const Client& client, const std::string& name) {
    const std::string engine = name.substr(name.find('-', 4) + 1);
    const auto work = growth_(client.key + name, client.number(name));
    std::optional<double> whole = 1e9 * seconds_;
    if (counts_cycles(name)) whole = growth_(client.key + engine, client.number("drm-total-cycles-" + engine));
    if (!work) {
      with_new_client_.insert(client.card);
    } else if (whole > 0) {
      shares_[client.card][engine] += *work / *whole;
    }
  }

  Growth growth_;
  double seconds_;
  std::map<std::string, std::map<std::string, double>> shares_;  ///< By card and kind of engine.
  std::map<std::string, double> memory_mib_;                     ///< By card.
  std::set<std::string> seen_;                                   ///< The clients' keys.
  std::set<std::string> with_new_client_;                        ///< Cards.
};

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
  FdinfoTotals totals(std::bind_front(&IntelGpuReader::growth, this), seconds);
  for (const auto& path : clients_) totals.add_file(path);

  std::vector<GpuReading> readings;
  for (const auto& gpu : gpus) {
    GpuReading& reading = readings.emplace_back();
    if (gpu.pci.empty()) continue;
    reading = read_sysfs_clients(gpu.pci, seconds).value_or(totals.reading_of(gpu.pci));
    const std::string device = fmt::format("{}/sys/bus/pci/devices/{}", root_, gpu.pci);
    const auto microjoules = growth(gpu.pci, sensor_of(device, {"energy1_input"}));
    if (microjoules && seconds > 0) reading.watts = *microjoules / 1e6 / seconds;
  }
  return readings;
}

}  // namespace launch
