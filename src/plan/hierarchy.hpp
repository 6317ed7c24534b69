#pragma once

#include <array>
#include <vector>

#include "model/node.hpp"

namespace launch::placing {

/// Positions in a Hierarchy, ascending. They stand for cores in one hierarchy and GPUs in another.
using Pool = std::vector<int>;

/// Items in nested groups, such as cores in L3 groups in NUMA domains in packages.
class Hierarchy {
 public:
  static constexpr int levels = 4;
  using Path = std::array<int, levels>;

  /// `paths` has each item's group at each level, coarsest first, and is sorted. `kinds` is empty or as long.
  Hierarchy(const std::vector<Path>& paths, std::vector<int> kinds);

  /// A number that two items share exactly when they are in one group at `level`.
  int group_of(int item, int level) const { return groups_[item][level]; }
  std::vector<Pool> split(const Pool& pool, int level) const;

  /// Cuts `count` pieces of `size` items out of `pool`, in ascending order. Pieces stay inside the smallest groups
  /// that can hold them all, spread evenly over groups, and get the same mix of kinds.
  std::vector<Pool> carve(const Pool& pool, int count, int size) const;
  /// Removes `size` items from `pool`, out of as few groups as can be.
  Pool take(Pool& pool, int size) const;

 private:
  void carve_from(const Pool& pool, int level, int count, int size, std::vector<Pool>& pieces) const;
  void carve_by_kind(const Pool& pool, int level, int count, int size, std::vector<Pool>& pieces) const;
  void take_from(const Pool& pool, int level, int size, Pool& taken) const;
  /// At each level, the most groups that one piece touches.
  Path widest_spans(const std::vector<Pool>& pieces) const;
  unsigned kinds_in(const Pool& pool) const;

  std::vector<Path> groups_;
  std::vector<int> kinds_;
};

/// Deals `count` things over groups in proportion to their weights, none beyond its capacity.
/// Deals fewer only where the capacities add up to less.
std::vector<int> deal(int count, const std::vector<int>& weights, const std::vector<int>& capacities);

Pool all_positions(int count);
Pool without(const Pool& pool, const Pool& removed);
Pool common(const Pool& a, const Pool& b);
void add_to(Pool& pool, const Pool& more);

/// A node's cores, sorted so that neighbours in the hardware are neighbours in the list.
struct CoreLayout {
  explicit CoreLayout(const Node& node);

  /// The positions of the cores that have one of `cpus`.
  Pool cores_with(const IdSet& cpus) const;

  std::vector<Core> cores;
  Hierarchy tree;

 private:
  std::vector<int> core_of_cpu_;
};

}  // namespace launch::placing
