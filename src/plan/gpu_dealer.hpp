#pragma once

#include <optional>
#include <vector>

#include "plan/hierarchy.hpp"

namespace launch::placing {

/// A GPU's place in GpuDealer::gpus, which is neither its index nor its name.
enum class GpuPosition : int {};
using GpuGroup = std::vector<GpuPosition>;

/// Rules 2 and 3: which GPUs each rank gets.
class GpuDealer {
 public:
  /// Each of `ranks` gets `each` GPUs, which may be 0.
  GpuDealer(const CoreLayout& layout, const std::vector<Gpu>& gpus, int ranks, int each);

  const Gpu& gpu(GpuPosition position) const { return *placed_[static_cast<int>(position)].gpu; }
  /// Its nearest usable cores; empty where there are none, or they are unknown.
  const Pool& near(GpuPosition position) const { return placed_[static_cast<int>(position)].near; }

  /// Whether every rank can have `share` cores in the package of its GPUs.
  bool can_confine(int share) const;
  /// Each rank's GPUs, in the order of their cores. With `confined_share`, such that can_confine's answer holds.
  std::vector<GpuGroup> deal_out(std::optional<int> confined_share) const;

 private:
  struct Placed {
    const Gpu* gpu;
    Pool near;
    Hierarchy::Path path;
  };
  struct Package {
    int cores = 0;
    Pool gpus;
  };

  static std::vector<Placed> place(const CoreLayout& layout, const std::vector<Gpu>& gpus);
  static Hierarchy tree_of(const std::vector<Placed>& placed);
  int groups_in(const Package& package) const { return size_of(package.gpus) / each_; }
  /// The ranks that a package can take beyond the `rounds_` on each of its groups; negative if not even those.
  int room_in(const Package& package, int share) const;

  std::vector<Placed> placed_;
  Hierarchy tree_;
  std::vector<Package> packages_;  ///< Empty where some GPU has no one package.
  int ranks_;
  int each_;
  int rounds_ = 0;  ///< Ranks that every group of GPUs serves. Some groups serve one more.
};

}  // namespace launch::placing
