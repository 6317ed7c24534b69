#include "model/intel_tiles.hpp"

namespace launch {

bool counts_tiles(const Environment& environment) {
  const std::string hierarchy = value_of(environment, hierarchy_variable);
  if (hierarchy == "FLAT" || hierarchy == "COMBINED") {
    return true;
  }
  if (hierarchy == "COMPOSITE") {
    return false;
  }
  const std::string mask = value_of(environment, "ZE_AFFINITY_MASK");
  return !mask.empty() && !contains(mask, ".");
}

}  // namespace launch
