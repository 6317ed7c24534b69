#include "core_dealer.hpp"

#include <algorithm>
#include <map>

namespace launch::placing {
namespace {

class CoreDealer {
 public:
  CoreDealer(const CoreLayout& layout, int ranks, int share)
      : layout_(layout), share_(share), held_(ranks), anchors_(ranks), taken_(layout.cores.size()) {}

  /// Gives each of `rivals` its fair part of `near`.
  void divide(const Pool& near, const std::vector<int>& rivals) {
    const Pool pool = free_in(near);
    std::vector<int> wanting;
    int most = 0;
    for (const int rank : rivals) {
      anchors_[rank].push_back(near.front());
      if (missing(rank) > 0) wanting.push_back(rank);
      most = std::max(most, missing(rank));
    }
    if (wanting.empty()) return;
    auto pieces = layout_.tree.carve(pool, size_of(wanting), std::min(most, size_of(pool) / size_of(wanting)));
    for (std::size_t i = 0; i < wanting.size(); ++i) top_up(wanting[i], pieces[i]);
  }

  /// Completes shares from ever wider groups around what each rank has, so that a group's own ranks come first.
  void widen(bool confined) {
    const Pool everything = all_positions(size_of(layout_.cores));
    for (int level = Hierarchy::levels - 1; level >= -1; --level) {
      const auto groups = level >= 0 ? layout_.tree.split(everything, level) : std::vector<Pool>{everything};
      for (int rank = 0; rank < size_of(held_); ++rank) {
        if (missing(rank) == 0 || anchors_[rank].empty()) continue;
        IdSet touched;
        for (const Pool* cores : {&held_[rank], &anchors_[rank]}) {
          for (const int core : *cores) touched.insert(level >= 0 ? layout_.tree.group_of(core, level) : 0);
        }
        Pool pool;
        for (const int group : touched) add_to(pool, free_in(groups[group]));
        const int package = layout_.cores[anchors_[rank].front()].package;
        if (confined) std::erase_if(pool, [&](int core) { return layout_.cores[core].package != package; });
        top_up(rank, pool);
      }
    }
  }

  /// Divides what is left among the ranks that have nothing to be near to.
  std::vector<Pool> finish() {
    std::vector<int> unanchored;
    for (int rank = 0; rank < size_of(held_); ++rank) {
      if (anchors_[rank].empty()) unanchored.push_back(rank);
    }
    auto pieces = layout_.tree.carve(free_in(all_positions(size_of(layout_.cores))), size_of(unanchored), share_);
    for (std::size_t i = 0; i < unanchored.size(); ++i) held_[unanchored[i]] = std::move(pieces[i]);
    return std::move(held_);
  }

 private:
  int missing(int rank) const { return share_ - size_of(held_[rank]); }

  Pool free_in(Pool pool) const {
    std::erase_if(pool, [&](int core) { return taken_[core]; });
    return pool;
  }

  void top_up(int rank, Pool& pool) {
    const Pool cores = layout_.tree.take(pool, std::min(missing(rank), size_of(pool)));
    for (const int core : cores) taken_[core] = true;
    add_to(held_[rank], cores);
  }

  const CoreLayout& layout_;
  int share_;
  std::vector<Pool> held_;
  std::vector<Pool> anchors_;  ///< For each rank, a core next to each of its GPUs.
  std::vector<bool> taken_;
};

}  // namespace

std::vector<Pool> deal_cores(const CoreLayout& layout, const GpuDealer& gpus, const std::vector<GpuGroup>& groups,
                             int share, bool confined) {
  // Small neighbourhoods go first: a GPU that is near to a whole package can make do with what they leave.
  const auto smaller = [](const Pool* a, const Pool* b) {
    return a != b && (a->size() != b->size() ? a->size() < b->size() : *a < *b);
  };
  std::map<const Pool*, std::vector<int>, decltype(smaller)> rivals(smaller);
  for (int rank = 0; rank < size_of(groups); ++rank) {
    for (const GpuPosition gpu : groups[rank]) {
      if (gpus.near(gpu).empty()) continue;
      auto& ranks = rivals[&gpus.near(gpu)];
      if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
    }
  }
  CoreDealer dealer(layout, size_of(groups), share);
  for (const auto& [near, ranks] : rivals) dealer.divide(*near, ranks);
  dealer.widen(confined);
  return dealer.finish();
}

}  // namespace launch::placing
