#include "plan/core_dealer.hpp"

#include <algorithm>
#include <map>
#include <tuple>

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
        Pool pool = free_around(rank, level, groups);
        if (confined) keep_own_package(rank, pool);
        top_up(rank, pool);
      }
    }
  }

  /// Divides what is left among the ranks that have nothing to be near to.
  void finish() {
    std::vector<int> unanchored;
    for (int rank = 0; rank < size_of(held_); ++rank) {
      if (anchors_[rank].empty()) unanchored.push_back(rank);
    }
    auto pieces = layout_.tree.carve(free_in(all_positions(size_of(layout_.cores))), size_of(unanchored), share_);
    for (std::size_t i = 0; i < unanchored.size(); ++i) held_[unanchored[i]] = std::move(pieces[i]);
  }

  /// Trades cores between ranks until each has `fair` of them in `local`, as far as a trade costs no other rank its
  /// own. Dividing one neighbourhood at a time can miss that where they nest, or where a rank has several.
  void trade(const std::vector<Pool>& local, const std::vector<int>& fair) {
    Ledger ledger = open_ledger(local, fair);
    for (int rank = 0; rank < size_of(held_); ++rank) {
      for (const int wanted : local[rank]) {
        if (ledger.surplus[rank] >= 0) break;
        if (ledger.holder[wanted] != rank) trade_for(rank, wanted, local, ledger);
      }
    }
  }

  std::vector<Pool> held() && { return std::move(held_); }

 private:
  static constexpr int nobody = -1;

  /// How things stand while ranks trade.
  struct Ledger {
    std::vector<int> surplus;  ///< For each rank, its local cores less its fair number of them.
    std::vector<int> holder;   ///< For each core, the rank that has it, or `nobody`.
  };

  static bool has(const Pool& pool, int core) { return std::binary_search(pool.begin(), pool.end(), core); }

  /// The free cores in those of `groups`, the groups at `level`, where the rank has a core or an anchor.
  /// Level -1 has one group, the whole node.
  Pool free_around(int rank, int level, const std::vector<Pool>& groups) const {
    IdSet touched;
    for (const Pool* cores : {&held_[rank], &anchors_[rank]}) {
      for (const int core : *cores) touched.insert(level >= 0 ? layout_.tree.group_of(core, level) : 0);
    }
    Pool pool;
    for (const int group : touched) add_to(pool, free_in(groups[group]));
    return pool;
  }

  /// Leaves in `pool` only the cores in the package of the rank's first anchor.
  void keep_own_package(int rank, Pool& pool) const {
    const int package = layout_.cores[anchors_[rank].front()].package;
    std::erase_if(pool, [&](int core) { return layout_.cores[core].package != package; });
  }

  Ledger open_ledger(const std::vector<Pool>& local, const std::vector<int>& fair) const {
    Ledger ledger{.holder = std::vector<int>(taken_.size(), nobody)};
    for (int rank = 0; rank < size_of(held_); ++rank) {
      const auto is_local = [&](int core) { return has(local[rank], core); };
      const auto local_cores = std::count_if(held_[rank].begin(), held_[rank].end(), is_local);
      ledger.surplus.push_back(static_cast<int>(local_cores) - fair[rank]);
      for (const int core : held_[rank]) ledger.holder[core] = rank;
    }
    return ledger;
  }

  /// Gives `rank` the core `wanted` in return for one of its far cores, unless the rank that has `wanted` would lose a
  /// local core and has none to spare.
  void trade_for(int rank, int wanted, const std::vector<Pool>& local, Ledger& ledger) {
    const Pool far = without(held_[rank], local[rank]);
    int given = far.front();
    const int other = ledger.holder[wanted];
    if (other != nobody) {
      int change = 0;  // In the other rank's local cores.
      const Pool welcome = common(far, local[other]);
      if (!welcome.empty()) {
        given = welcome.front();
        ++change;
      }
      if (has(local[other], wanted)) --change;
      if (change < 0 && ledger.surplus[other] <= 0) return;
      ledger.surplus[other] += change;
      replace_core(other, wanted, given);
    }
    replace_core(rank, given, wanted);
    std::swap(ledger.holder[given], ledger.holder[wanted]);
    ++ledger.surplus[rank];
  }

  void replace_core(int rank, int old_core, int new_core) {
    held_[rank] = without(held_[rank], {old_core});
    add_to(held_[rank], {new_core});
  }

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
  const auto before = [](const Pool* a, const Pool* b) { return a != b && *a < *b; };
  std::map<const Pool*, std::vector<int>, decltype(before)> rivals(before);
  for (int rank = 0; rank < size_of(groups); ++rank) {
    for (const GpuPosition gpu : groups[rank]) {
      if (gpus.near(gpu).empty()) continue;
      auto& ranks = rivals[&gpus.near(gpu)];
      if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
    }
  }
  // Inner neighbourhoods go first, since a GPU that is near to a whole package can make do with what they leave. Then
  // the roomiest, so that a rank with several takes from the one that others need least.
  std::vector<std::tuple<int, int, const Pool*>> order;
  std::vector<Pool> local(groups.size());
  std::vector<int> fair(groups.size());
  for (const auto& [near, ranks] : rivals) {
    int depth = 0;
    for (const auto& [other, unused] : rivals)
      depth += std::includes(other->begin(), other->end(), near->begin(), near->end()) ? 1 : 0;
    order.emplace_back(depth, size_of(*near) / size_of(ranks), near);
    for (const int rank : ranks) {
      add_to(local[rank], without(*near, local[rank]));
      fair[rank] = std::min(share, fair[rank] + size_of(*near) / size_of(ranks));
    }
  }
  std::stable_sort(order.begin(), order.end(), [](const auto& a, const auto& b) {
    return std::tie(std::get<0>(a), std::get<1>(a)) > std::tie(std::get<0>(b), std::get<1>(b));
  });
  CoreDealer dealer(layout, size_of(groups), share);
  for (const auto& [depth, room, near] : order) dealer.divide(*near, rivals[near]);
  dealer.widen(confined);
  dealer.finish();
  dealer.trade(local, fair);
  dealer.trade(local, std::vector<int>(groups.size(), share));
  return std::move(dealer).held();
}

}  // namespace launch::placing
