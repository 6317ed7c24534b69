#pragma once

#include <optional>
#include <vector>

#include "model/plan.hpp"

namespace launch {

/// Those of `found` that are of the most numerous vendor and that the inherited masks leave visible, each under the
/// name that the mask gave it. A name that matches nothing in `found` is kept, without locality, unless it is an index
/// that the driver would refuse. `expected` says whose mask to read where nothing was found.
std::vector<Gpu> visible_gpus(std::vector<Gpu> found, const Environment& inherited,
                              std::optional<GpuVendor> expected = std::nullopt);

/// The entries of the inherited mask; nothing where there is no mask.
std::optional<Words> inherited_gpu_names(GpuVendor vendor, const Environment& inherited);

/// The variables that leave a process with just the GPUs `names`.
void set_gpu_mask(EnvironmentChanges& changes, GpuVendor vendor, const Words& names, const Environment& inherited);
/// The variables that leave it with none.
void hide_gpus(EnvironmentChanges& changes);

/// The variable that holds a vendor's mask.
const std::string& gpu_mask_variable(GpuVendor vendor);
/// Every variable by which a scheduler hands out GPUs.
const Words& gpu_mask_variables();

}  // namespace launch
