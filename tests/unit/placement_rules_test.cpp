// The placement rules, held over generated machines. The judge here shares no code with the planner.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "machines.hpp"
#include "profile/profile.hpp"
#include "sites.hpp"
#include "support.hpp"
#include "work/tune/candidates.hpp"

namespace launch {
namespace {

Node random_node(Dice& dice) {
  Node node;
  const bool uneven = dice.one_in(3);
  const int packages = dice.between(1, 4);
  const int domains = dice.between(1, 3);
  const int caches = dice.between(1, 3);
  const int cores = dice.between(1, 6);
  const int threads = dice.between(1, 2);
  const int stride = dice.between(1, 3);
  for (int cache = 0, cpu = 0; cache < packages * domains * caches; ++cache) {
    for (int left = uneven ? dice.between(1, 6) : cores; left > 0; --left, cpu += stride) {
      node.cores.push_back(
          {threads == 1 ? IdSet{cpu} : IdSet{cpu, cpu + 1000}, cache / caches / domains, cache / caches * 2, cache});
    }
    if (cache % caches == 0) node.domains.push_back({cache / caches * 2, 1000});
  }
  const auto level = std::array{&Core::package, &Core::domain, &Core::cache}.at(dice.between(0, 2));
  const auto somewhere = [&] {
    return cpus_where(node, level, node.cores[dice.between(0, size_of(node.cores) - 1)].*level);
  };
  for (int gpu = dice.one_in(3) ? 0 : dice.between(1, 12); gpu > 0; --gpu) {
    node.gpus.push_back({.id = std::to_string(gpu), .pci = std::to_string(gpu), .near = somewhere()});
  }
  for (int nic = dice.between(0, 4); nic > 0; --nic)
    node.nics.push_back({.name = "mlx5_" + std::to_string(nic), .near = somewhere()});
  IdSet mask = node.cores.front().cpus;
  const int odds = dice.one_in(3) ? dice.between(2, 6) : 0;
  for (const auto& core : node.cores) {
    if (odds == 0 || !dice.one_in(odds)) mask.insert(core.cpus);
  }
  return restricted_to(node, mask);
}

class Judge {
 public:
  Judge(const Node& node, const Plan& plan)
      : node_(node), ranks_(plan.ranks), count_(size_of(plan.ranks)), share_(plan.ranks[0].cores) {}

  void cores_are_whole_equal_and_unshared() const {
    IdSet used;
    for (const auto& rank : ranks_) {
      EXPECT_EQ(cores_in(rank.cpus), share_);
      EXPECT_EQ(rank.cpus.size(), share_ * node_.cores[0].cpus.size());
      EXPECT_FALSE(used.intersects(rank.cpus));
      used.insert(rank.cpus);
      EXPECT_EQ(rank.numa, groups_of(rank.cpus, &Core::domain));
      EXPECT_EQ(rank.memory_mib, memory_mib() / count_);
    }
    EXPECT_TRUE(cpus_of(node_).includes(used));
  }

  void gpus_are_dealt_evenly() const {
    if (node_.gpus.empty()) return;
    const int each = std::max(1, size_of(node_.gpus) / count_);
    std::map<std::string, int> users;
    for (const auto& rank : ranks_) {
      EXPECT_EQ(size_of(rank.gpus), each);
      for (const auto& gpu : rank.gpus) ++users[gpu.id];
    }
    EXPECT_EQ(size_of(users), std::min(size_of(node_.gpus), each * count_));
    IdSet loads;
    for (const auto& [id, load] : users) loads.insert(load);
    EXPECT_LE(loads.back() - loads.front(), 1);
  }

  void the_share_is_large_and_beside_the_gpus() const {
    const int confined = count_ > 1 ? largest_confined_share() : 0;
    const int best = confined > 0 ? confined : size_of(node_.cores) / count_;
    const bool inside =
        std::all_of(ranks_.begin(), ranks_.end(), [](const RankPlan& rank) { return rank.numa.size() == 1; });
    EXPECT_TRUE(share_ == best || (inside && share_ < best && 8 * share_ >= 7 * best)) << share_ << " of " << best;
    std::map<std::string, int> rivals;
    for (const auto& rank : ranks_) {
      for (const auto& near : neighbourhoods(rank)) ++rivals[near];
    }
    for (const auto& rank : ranks_) {
      IdSet local;
      int fair = 0;
      for (const auto& near : neighbourhoods(rank)) {
        local.insert(IdSet::parse(near));
        fair += cores_in(IdSet::parse(near)) / rivals[near];
      }
      EXPECT_GE(cores_in(rank.cpus & local), std::min(share_, fair));
      EXPECT_TRUE(confined == 0 || groups_of(rank.cpus, &Core::package) == groups_of(local, &Core::package));
    }
  }

  void no_rank_spans_needlessly() const {
    for (const auto level : {&Core::package, &Core::domain, &Core::cache}) {
      std::map<int, int> sizes;
      for (const auto& core : node_.cores) ++sizes[core.*level];
      int places = 0;
      for (const auto& [group, size] : sizes) places += size / share_;
      if (!node_.gpus.empty() || places < count_) continue;
      for (const auto& rank : ranks_) EXPECT_EQ(groups_of(rank.cpus, level).size(), 1);
    }
  }

  void nics_are_in_the_ranks_packages_where_any_is() const {
    for (const auto& rank : ranks_) {
      Words near;
      for (const auto& nic : node_.nics) {
        if (groups_of(nic.near, &Core::package).intersects(groups_of(rank.cpus, &Core::package)))
          near.push_back(nic.name);
      }
      EXPECT_EQ(rank.nics.empty(), node_.nics.empty());
      for (const auto& name : rank.nics) EXPECT_TRUE(near.empty() || contains(near, name));
    }
  }

 private:
  std::int64_t memory_mib() const {
    std::int64_t total = 0;
    for (const auto& domain : node_.domains) total += domain.memory_mib;
    return node_.memory_limit_mib > 0 ? node_.memory_limit_mib : total;
  }

  int cores_in(const IdSet& cpus) const {
    return static_cast<int>(std::count_if(node_.cores.begin(), node_.cores.end(),
                                          [&](const Core& core) { return cpus.contains(core.cpus.front()); }));
  }

  IdSet groups_of(const IdSet& cpus, int Core::*level) const {
    IdSet groups;
    for (const auto& core : node_.cores) {
      if (cpus.contains(core.cpus.front())) groups.insert(core.*level);
    }
    return groups;
  }

  std::set<std::string> neighbourhoods(const RankPlan& rank) const {
    std::set<std::string> sets;
    for (const auto& gpu : rank.gpus) sets.insert(gpu.near.to_string());
    return sets;
  }

  /// 0 where the ranks cannot all be in the package of their GPUs.
  int largest_confined_share() const {
    std::map<int, int> gpus;
    for (const auto& gpu : node_.gpus) {
      if (cores_in(gpu.near) == 0) return 0;
      ++gpus[groups_of(gpu.near, &Core::package).front()];
    }
    const int total = size_of(node_.gpus);
    for (int share = total == 0 ? 0 : size_of(node_.cores) / count_; share > 0; --share) {
      int places = 0;
      for (const auto& [package, own] : gpus) {
        const int fit = cores_in(cpus_where(node_, &Core::package, package)) / share;
        const bool has_least = count_ <= total || fit >= own * (count_ / total);
        places += has_least
                      ? std::min(fit, count_ <= total ? own / (total / count_) : own * ((count_ + total - 1) / total))
                      : -100000;
      }
      if (places >= count_) return share;
    }
    return 0;
  }

  const Node& node_;
  const std::vector<RankPlan>& ranks_;
  int count_;
  int share_;
};

TEST(PlacementRules, HoldOnGeneratedMachines) {
  for (unsigned seed = 0; seed < 4000 && !HasFailure(); ++seed) {
    Dice dice(seed);
    const Node node = random_node(dice);
    const int ranks = dice.between(1, std::min(size_of(node.cores), dice.one_in(8) ? 300 : 12));
    const Plan plan = make_plan(node, {.ranks = ranks});
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + cpus_text(plan) + " " + gpus_text(plan));
    const Judge judge(node, plan);
    judge.cores_are_whole_equal_and_unshared();
    judge.gpus_are_dealt_evenly();
    judge.the_share_is_large_and_beside_the_gpus();
    judge.no_rank_spans_needlessly();
    judge.nics_are_in_the_ranks_packages_where_any_is();
    EXPECT_EQ(plan.notes.empty(),
              plan.idle_cores + plan.idle_gpus == 0 && (node.gpus.empty() || ranks <= size_of(node.gpus)));
  }
}

TEST(PlacementRules, HoldForEveryTuningCandidateOfEveryProfile) {
  for (const auto& profile : built_in_profiles()) {
    const Site site = made_up_site(std::string(profile.name));
    for (const auto& type : site.machine.node_types) {
      const JobRequest request{.program = {"./app"}, .where = {.node_type = type.name}};
      const Target usual = choose_target(request, site);
      const std::vector<Candidate> candidates = candidates_for(usual, lay_out(usual).plan.node, {{1}});
      EXPECT_GE(candidates.size(), 6);
      for (const auto& candidate : candidates) {
        SCOPED_TRACE(join({site.machine.name, type.name, candidate.label()}, " "));
        const Plan plan = lay_out(choose_target(request_for(request, candidate), site)).plan;
        const Judge judge(plan.node, plan);
        judge.cores_are_whole_equal_and_unshared();
        judge.gpus_are_dealt_evenly();
        judge.the_share_is_large_and_beside_the_gpus();
        judge.no_rank_spans_needlessly();
        judge.nics_are_in_the_ranks_packages_where_any_is();
      }
    }
  }
}

TEST(PlacementRules, AnyOverrideIsMetOrRefused) {
  for (unsigned seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    Dice dice(seed);
    Node node = random_node(dice);
    for (auto& core : node.cores) core.kind = seed % 3 == 0 ? dice.between(0, 2) : 0;
    Placement placement{
        .ranks = dice.between(1, 12), .cores_per_rank = dice.between(0, 4), .oversubscribe = dice.one_in(3)};
    if (dice.one_in(2)) placement.gpus_per_rank = dice.between(0, 3);
    Plan plan;
    if (!refusal([&] { plan = make_plan(node, placement); }).empty()) continue;
    SCOPED_TRACE("seed " + std::to_string(seed));
    if (!plan.shares_cores) Judge(node, plan).cores_are_whole_equal_and_unshared();
    EXPECT_TRUE(placement.cores_per_rank == 0 ||
                plan.ranks.back().cores == std::min(placement.cores_per_rank, size_of(node.cores)));
    EXPECT_TRUE(!placement.gpus_per_rank || size_of(plan.ranks.back().gpus) == placement.gpus_per_rank);
  }
}

TEST(PlacementRules, ACapturedNodeGivesTheSamePlan) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    Dice dice(seed);
    const Node node = random_node(dice);
    Node read = parse_profile("scheduler = 'none'\n[node_types.a]\n" + node_text(node), "p", "p").node_types.at(0).node;
    std::reverse(read.cores.begin(), read.cores.end());
    const Placement placement{.ranks = dice.between(1, std::min(12, size_of(node.cores)))};
    const Plan a = make_plan(node, placement);
    const Plan b = make_plan(read, placement);
    EXPECT_EQ(cpus_text(a) + gpus_text(a) + nics_text(a), cpus_text(b) + gpus_text(b) + nics_text(b)) << seed;
  }
}

}  // namespace
}  // namespace launch
