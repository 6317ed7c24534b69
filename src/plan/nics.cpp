#include "plan/nics.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace launch {
namespace {

/// The NUMA domains and packages that a set of CPUs touches.
struct Reach {
  IdSet domains;
  IdSet packages;
};

class Locator {
 public:
  explicit Locator(const Node& node) {
    for (const auto& core : node.cores) {
      if (core.cpus.back() >= size_of(core_of_)) core_of_.resize(core.cpus.back() + 1);
      for (const int cpu : core.cpus) core_of_[cpu] = &core;
    }
    for (const auto& nic : node.nics) nics_.push_back(reach(nic.near));
  }

  Reach reach(const IdSet& cpus) const {
    Reach result;
    for (const int cpu : cpus) {
      if (cpu >= size_of(core_of_) || core_of_[cpu] == nullptr) continue;
      result.domains.insert(core_of_[cpu]->domain);
      result.packages.insert(core_of_[cpu]->package);
    }
    return result;
  }

  const Reach& nic(int position) const { return nics_[position]; }

 private:
  std::vector<const Core*> core_of_;
  std::vector<Reach> nics_;
};

/// How many bridges two devices have in common. With more than the host's, their traffic can stay below it.
int shared_bridges(const std::string& a, const std::string& b) {
  if (a.empty() || b.empty()) return 0;
  const Words first = split(a, '/');
  const Words second = split(b, '/');
  return static_cast<int>(std::mismatch(first.begin(), first.end(), second.begin(), second.end()).first -
                          first.begin());
}

/// The positions of the NICs that share a PCIe switch with the rank's GPUs; none unless each GPU has one.
std::vector<int> nics_beside_gpus(const Node& node, const Locator& locator, const RankPlan& rank) {
  const IdSet packages = rank.gpus.empty() ? IdSet{} : locator.reach(rank.cpus).packages;
  IdSet chosen;
  for (const auto& gpu : rank.gpus) {
    std::map<int, IdSet> by_bridges;
    for (int i = 0; i < size_of(node.nics); ++i) {
      if (locator.nic(i).packages.intersects(packages))
        by_bridges[shared_bridges(gpu.pcie_path, node.nics[i].pcie_path)].insert(i);
    }
    if (by_bridges.empty() || by_bridges.rbegin()->first < 2) return {};
    chosen.insert(by_bridges.rbegin()->second);
  }
  return {chosen.begin(), chosen.end()};
}

/// The positions of the NICs that are nearest to a rank by NUMA domain.
std::vector<int> nearest_nics(const Node& node, const Locator& locator, const RankPlan& rank) {
  const Reach own = locator.reach(rank.cpus);
  // A GPU's traffic should not cross to another domain, though its rank has cores there.
  IdSet beside_gpus;
  for (const auto& gpu : rank.gpus) beside_gpus.insert(gpu.near & rank.cpus);
  const IdSet& home = beside_gpus.empty() ? rank.cpus : beside_gpus;
  const IdSet home_domains = locator.reach(home).domains;

  std::vector<int> nearest;
  std::tuple<bool, bool, bool, bool> best;
  for (int i = 0; i < size_of(node.nics); ++i) {
    const Reach& nic = locator.nic(i);
    const bool same_package = nic.packages.intersects(own.packages);
    const std::tuple closeness = {same_package, same_package && nic.domains.intersects(own.domains),
                                  same_package && nic.domains.intersects(home_domains),
                                  same_package && node.nics[i].near.intersects(home)};
    if (closeness > best) nearest.clear();
    best = std::max(best, closeness);
    if (closeness == best) nearest.push_back(i);
  }
  return nearest;
}

/// Those of `nics` that have the highest rate, and among them the best fabric.
std::vector<Nic> with_top_speed(std::vector<Nic> nics) {
  const auto speed = [](const Nic& nic) { return std::pair{nic.rate_gbps, nic.fabric}; };
  std::pair<int, Fabric> best;
  for (const auto& nic : nics) best = std::max(best, speed(nic));
  std::erase_if(nics, [&](const Nic& nic) { return speed(nic) != best; });
  return nics;
}

}  // namespace

std::vector<Nic> fastest_nics(std::vector<Nic> nics) {
  std::vector<Nic> without_roce = nics;
  std::erase_if(without_roce, [](const Nic& nic) { return nic.fabric == Fabric::ethernet; });
  without_roce = with_top_speed(std::move(without_roce));
  nics = with_top_speed(std::move(nics));
  // A few fast RoCE ports beside more InfiniBand ones are usually for storage.
  if (nics.size() < without_roce.size()) {
    nics = std::move(without_roce);
  }
  std::sort(nics.begin(), nics.end(), [](const Nic& a, const Nic& b) {
    return a.name.size() != b.name.size() ? a.name.size() < b.name.size() : a.name < b.name;
  });
  return nics;
}

void assign_nics(Plan& plan) {
  const auto& nics = plan.node.nics;
  if (nics.empty()) return;
  const Locator locator(plan.node);
  // Ranks with few choices choose first.
  std::map<std::pair<int, std::vector<int>>, std::vector<RankPlan*>> rivals;
  for (auto& rank : plan.ranks) {
    auto nearest = nics_beside_gpus(plan.node, locator, rank);
    if (nearest.empty()) nearest = nearest_nics(plan.node, locator, rank);
    const int choices = size_of(nearest);
    rivals[{choices, std::move(nearest)}].push_back(&rank);
  }
  std::vector<int> load(nics.size());
  for (const auto& [choice, ranks] : rivals) {
    const int each = std::max(1, choice.first / size_of(ranks));
    std::vector<int> picks;
    for (int i = 0; i < each * size_of(ranks); ++i) {
      const auto lighter = [&](int a, int b) { return load[a] < load[b]; };
      picks.push_back(*std::min_element(choice.second.begin(), choice.second.end(), lighter));
      ++load[picks.back()];
    }
    std::sort(picks.begin(), picks.end());
    for (int i = 0; i < size_of(picks); ++i) {
      Words& own = ranks[i / each]->nics;
      if (!contains(own, nics[picks[i]].name)) own.push_back(nics[picks[i]].name);
    }
  }
}

void assign_hcas(Plan& plan, int hcas, HcaPolicy policy) {
  const auto& nics = plan.node.nics;
  if (nics.empty()) return;
  const Locator locator(plan.node);
  for (int i = 0; i < size_of(plan.ranks); ++i) {
    std::vector<int> ports = nearest_nics(plan.node, locator, plan.ranks[i]);
    if (hcas >= size_of(nics) || hcas > std::max(2, size_of(ports))) {
      ports.resize(nics.size());
      std::iota(ports.begin(), ports.end(), 0);
    } else if (policy == HcaPolicy::bandwidth || hcas > size_of(ports)) {
      const int side = ports.front() / size_of(ports);
      const int opposite = size_of(nics) - 1 - side;
      if (hcas <= 2) ports = {std::min(side, opposite), std::max(side, opposite)};
    }
    const int count = std::min(hcas, size_of(ports));
    const int first = ((i + 1) * count) % size_of(ports);
    IdSet chosen;
    for (int k = 0; k < count; ++k) chosen.insert(ports[(first + k) % size_of(ports)]);
    plan.ranks[i].nics.clear();
    for (const int port : chosen) plan.ranks[i].nics.push_back(nics[port].name);
  }
}

}  // namespace launch
