#include "plan/gpu_mask.hpp"

#include <algorithm>
#include <array>

#include "model/intel_tiles.hpp"

namespace launch {
namespace {

/// HIP obeys the first of these that is set, and it indexes into what ROCR_VISIBLE_DEVICES left.
const Words& hip_variables() {
  static const Words names = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"};
  return names;
}

bool is_index(const std::string& name) { return decimal(split_once(name, '.').first).has_value(); }

/// As for the drivers, the first entry that cannot be a GPU ends the list: "-1" and "NoDevFiles" leave none.
Words entries_of(const std::string& mask) {
  Words names;
  for (const auto& field : split(mask, ',')) {
    const std::string name(trim(field));
    if (!is_index(name) && !name.starts_with("GPU-") && !name.starts_with("MIG-")) break;
    if (!contains(names, name)) names.push_back(name);
  }
  return names;
}

std::optional<Words> amd_names(const Environment& inherited) {
  const auto rocr = inherited.find("ROCR_VISIBLE_DEVICES");
  auto outer = rocr == inherited.end() ? std::nullopt : std::optional(entries_of(rocr->second));
  for (const auto& variable : hip_variables()) {
    const auto hip = inherited.find(variable);
    if (hip == inherited.end()) continue;
    if (!outer) return entries_of(hip->second);
    // Slurm writes one grant into every vendor's variable, unless gres.conf says which is meant.
    if (hip->second == rocr->second && inherited.contains("SLURM_JOB_ID")) continue;
    Words names;
    for (const auto& name : entries_of(hip->second)) {
      const auto index = decimal(name);
      if (index ? *index >= size_of(*outer) : !contains(*outer, name)) break;
      names.push_back(index ? (*outer)[*index] : name);
    }
    return names;
  }
  return outer;
}

GpuVendor choose_vendor(const std::vector<Gpu>& found, const Environment& inherited,
                        std::optional<GpuVendor> expected) {
  if (found.empty() && expected) return *expected;
  std::array<int, 3> counts{};
  for (const auto& gpu : found) ++counts.at(static_cast<std::size_t>(gpu.vendor));
  for (std::size_t i = 0; found.empty() && i < counts.size(); ++i) {
    counts.at(i) = inherited.contains(gpu_mask_variable(static_cast<GpuVendor>(i))) ? 1 : 0;
  }
  return static_cast<GpuVendor>(std::max_element(counts.begin(), counts.end()) - counts.begin());
}

std::vector<Gpu> as_tiles(const std::vector<Gpu>& cards) {
  std::vector<Gpu> tiles;
  for (Gpu tile : cards) {
    tile.memory_mib /= tile.tiles;
    for (int i = 0; i < tile.tiles; ++i) {
      tile.id = std::to_string(tiles.size());
      tiles.push_back(tile);
    }
  }
  return tiles;
}

/// Whether the inherited indices count in an order that only CUDA knows.
bool has_foreign_order(const Environment& inherited) {
  const std::string order = value_of(inherited, "CUDA_DEVICE_ORDER");
  return !order.empty() && order != "PCI_BUS_ID" && inherited.contains("CUDA_VISIBLE_DEVICES");
}

/// The GPU that is or holds what `name` stands for.
const Gpu* find_gpu(const std::vector<Gpu>& found, const std::string& name) {
  const auto same_card = [&](const Gpu& gpu) { return gpu.pci == found.front().pci; };
  for (const auto& gpu : found) {
    if (gpu.id == name || gpu.id == split_once(name, '.').first) return &gpu;
    if (!gpu.uuid.empty() && (gpu.uuid.starts_with(name) || name.starts_with("MIG-" + gpu.uuid))) return &gpu;
  }
  // Only NVIDIA's library can say which card an instance's UUID belongs to.
  const bool only_one_card = !found.empty() && std::all_of(found.begin(), found.end(), same_card);
  return name.starts_with("MIG-") && only_one_card ? &found.front() : nullptr;
}

/// The card at a place in the driver's order, which for a card split by MIG is its first instance.
const Gpu* card_at(const std::vector<Gpu>& found, std::int64_t index) {
  for (std::size_t i = 0; i < found.size(); ++i) {
    if ((i == 0 || found[i].pci != found[i - 1].pci) && index-- == 0) return &found[i];
  }
  return nullptr;
}

}  // namespace

std::optional<Words> inherited_gpu_names(GpuVendor vendor, const Environment& inherited) {
  if (vendor == GpuVendor::amd) return amd_names(inherited);
  const auto mask = inherited.find(gpu_mask_variable(vendor));
  // Level Zero reads an empty mask as no mask.
  if (mask == inherited.end() || (vendor == GpuVendor::intel && mask->second.empty())) return std::nullopt;
  return entries_of(mask->second);
}

std::vector<Gpu> visible_gpus(std::vector<Gpu> found, const Environment& inherited, std::optional<GpuVendor> expected) {
  const GpuVendor vendor = choose_vendor(found, inherited, expected);
  std::erase_if(found, [&](const Gpu& gpu) { return gpu.vendor != vendor; });
  if (vendor == GpuVendor::intel && counts_tiles(inherited)) found = as_tiles(found);
  const auto names = inherited_gpu_names(vendor, inherited);
  if (!names) return found;

  std::vector<Gpu> visible;
  for (const auto& name : *names) {
    const Gpu* known = find_gpu(found, name);
    if (const auto index = decimal(name); known == nullptr && index) {
      const Gpu* card = card_at(found, *index);
      if (card != nullptr && card->id.starts_with("MIG-")) known = card;
    }
    if (known == nullptr && is_index(name) && !found.empty()) break;
    const bool located =
        known != nullptr && !(vendor == GpuVendor::nvidia && is_index(name) && has_foreign_order(inherited));
    visible.push_back(located ? *known : Gpu{.vendor = vendor});
    visible.back().id = name;
  }
  return visible;
}

void set_gpu_mask(EnvironmentChanges& changes, GpuVendor vendor, const Words& names, const Environment& inherited) {
  changes.set[gpu_mask_variable(vendor)] = join(names, ",");
  if (vendor == GpuVendor::amd) {
    append(changes.unset, hip_variables());
  } else if (vendor == GpuVendor::intel) {
    changes.set["ZE_ENABLE_PCI_ID_DEVICE_ORDER"] = "1";
    // The mask must mean the same to every version of Level Zero, whose default has changed.
    if (!counts_tiles(inherited)) {
      changes.set[hierarchy_variable] = "COMPOSITE";
    } else if (value_of(inherited, hierarchy_variable) != "COMBINED") {
      changes.set[hierarchy_variable] = "FLAT";
    }
  } else if (std::any_of(names.begin(), names.end(), is_index) && !has_foreign_order(inherited)) {
    // CUDA would otherwise number the fastest card first.
    changes.set["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  }
}

void hide_gpus(EnvironmentChanges& changes) {
  changes.set["CUDA_VISIBLE_DEVICES"] = "";
  changes.set["ROCR_VISIBLE_DEVICES"] = "";
  changes.set["ZE_AFFINITY_MASK"] = "-1";  // Level Zero reads an empty mask as no mask.
  changes.unset.emplace_back("HIP_VISIBLE_DEVICES");
}

const Words& gpu_mask_variables() {
  static const Words names = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "HIP_VISIBLE_DEVICES",
                              "GPU_DEVICE_ORDINAL"};
  return names;
}

const std::string& gpu_mask_variable(GpuVendor vendor) {
  return gpu_mask_variables().at(static_cast<std::size_t>(vendor));
}

}  // namespace launch
