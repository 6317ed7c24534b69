#include "plan/gpu_dealer.hpp"

#include <algorithm>
#include <climits>
#include <map>

namespace launch::placing {

std::vector<GpuDealer::Placed> GpuDealer::place(const CoreLayout& layout, const std::vector<Gpu>& gpus) {
  std::vector<Placed> placed;
  std::map<std::string, int> first_on_card;
  for (const auto& gpu : gpus) {
    Placed entry{&gpu, layout.cores_with(gpu.near), {INT_MAX, INT_MAX, INT_MAX, size_of(placed)}};
    if (!gpu.pci.empty()) entry.path.back() = first_on_card.try_emplace(gpu.pci, size_of(placed)).first->second;
    for (int level = 0; level < Hierarchy::levels - 1 && !entry.near.empty(); ++level) {
      entry.path[level] = layout.tree.group_of(entry.near.front(), level);
    }
    placed.push_back(std::move(entry));
  }
  // The last level is for cards that are split: whole cards are not groups of their own.
  if (first_on_card.size() == gpus.size() || first_on_card.empty()) {
    for (auto& entry : placed) entry.path.back() = entry.near.empty() ? 0 : entry.near.front();
  }
  std::stable_sort(placed.begin(), placed.end(), [](const Placed& a, const Placed& b) { return a.path < b.path; });
  return placed;
}

Hierarchy GpuDealer::tree_of(const std::vector<Placed>& placed) {
  std::vector<Hierarchy::Path> paths;
  paths.reserve(placed.size());
  for (const auto& entry : placed) paths.push_back(entry.path);
  return {paths, {}};
}

GpuDealer::GpuDealer(const CoreLayout& layout, const std::vector<Gpu>& gpus, int ranks, int each)
    : placed_(place(layout, gpus)), tree_(tree_of(placed_)), ranks_(ranks), each_(each) {
  if (each == 0) return;
  if (ranks * each > size_of(gpus)) rounds_ = ranks / (size_of(gpus) / each);

  std::map<int, Package> packages;
  for (int position = 0; position < size_of(placed_); ++position) {
    const Pool& near = placed_[position].near;
    const auto is_elsewhere = [&](int core) { return layout.cores[core].package != layout.cores[near[0]].package; };
    if (near.empty() || std::any_of(near.begin(), near.end(), is_elsewhere)) return;
    packages[layout.cores[near[0]].package].gpus.push_back(position);
  }
  for (const auto& core : layout.cores) {
    if (const auto found = packages.find(core.package); found != packages.end()) ++found->second.cores;
  }
  for (auto& [id, package] : packages) packages_.push_back(std::move(package));
  std::sort(packages_.begin(), packages_.end(), [](const Package& a, const Package& b) { return a.gpus < b.gpus; });
}

int GpuDealer::room_in(const Package& package, int share) const {
  return std::min(groups_in(package), package.cores / share - groups_in(package) * rounds_);
}

bool GpuDealer::can_confine(int share) const {
  int places = 0;
  for (const auto& package : packages_) {
    if (room_in(package, share) < 0) return false;
    places += groups_in(package) * rounds_ + room_in(package, share);
  }
  return places >= ranks_;
}

std::vector<GpuGroup> GpuDealer::deal_out(std::optional<int> confined_share) const {
  if (each_ == 0) return std::vector<GpuGroup>(ranks_);
  const std::vector<Package> everything = {{0, all_positions(size_of(placed_))}};
  const auto& packages = confined_share ? packages_ : everything;
  std::vector<int> weights;
  std::vector<int> room;
  int extra = ranks_;
  for (const auto& package : packages) {
    weights.push_back(size_of(package.gpus));
    room.push_back(confined_share ? room_in(package, *confined_share) : groups_in(package));
    extra -= groups_in(package) * rounds_;
  }
  const std::vector<int> extras = deal(extra, weights, room);

  std::vector<Pool> pieces;
  for (std::size_t i = 0; i < packages.size(); ++i) {
    const Pool& gpus = packages[i].gpus;
    for (auto& piece : tree_.carve(gpus, extras[i], each_)) pieces.push_back(std::move(piece));
    if (rounds_ == 0) continue;
    for (const auto& piece : tree_.carve(gpus, groups_in(packages[i]), each_))
      pieces.insert(pieces.end(), rounds_, piece);
  }
  std::sort(pieces.begin(), pieces.end());
  std::vector<GpuGroup> groups;
  for (const auto& piece : pieces) {
    groups.emplace_back();
    for (const int position : piece) groups.back().push_back(GpuPosition{position});
  }
  return groups;
}

}  // namespace launch::placing
