#include "plan/hierarchy.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <queue>

namespace launch::placing {
namespace {

/// Sorts the cores, and returns their paths. Which of package, NUMA domain and L3 group encloses which differs
/// between machines, so the one with the fewest groups is taken as the coarsest.
std::vector<Hierarchy::Path> sort_cores(std::vector<Core>& cores) {
  struct Level {
    int Core::*group;
    std::map<int, int> first_cpu;
  };
  std::array<Level, 3> levels = {{{&Core::package, {}}, {&Core::domain, {}}, {&Core::cache, {}}}};
  for (auto& [group, first_cpu] : levels) {
    for (const auto& core : cores) {
      int& first = first_cpu.try_emplace(core.*group, core.cpus.front()).first->second;
      first = std::min(first, core.cpus.front());
    }
  }
  // A group such as "no local memory" can straddle packages; then it does not enclose them.
  const auto encloses = [&](const Level& outer, const Level& inner) {
    std::map<int, int> parent;
    return std::all_of(cores.begin(), cores.end(), [&](const Core& core) {
      return core.*outer.group >= 0 &&
             parent.try_emplace(core.*inner.group, core.*outer.group).first->second == core.*outer.group;
    });
  };
  for (const int i : {1, 2, 1}) {
    if (levels[i].first_cpu.size() < levels[i - 1].first_cpu.size() && encloses(levels[i], levels[i - 1])) {
      std::swap(levels[i], levels[i - 1]);
    }
  }

  std::vector<std::pair<Hierarchy::Path, int>> order;
  for (int i = 0; i < size_of(cores); ++i) {
    Hierarchy::Path path{};
    for (int level = 0; level < 3; ++level) path[level] = levels[level].first_cpu[cores[i].*levels[level].group];
    path.back() = cores[i].cpus.front();
    order.emplace_back(path, i);
  }
  std::sort(order.begin(), order.end());
  std::vector<Core> sorted;
  std::vector<Hierarchy::Path> paths;
  for (auto& [path, i] : order) {
    path.back() = 0;
    paths.push_back(path);
    sorted.push_back(std::move(cores[i]));
  }
  cores = std::move(sorted);
  return paths;
}

Hierarchy hierarchy_of(std::vector<Core>& cores) {
  const auto paths = sort_cores(cores);
  std::vector<int> kinds;
  kinds.reserve(cores.size());
  for (const auto& core : cores) kinds.push_back(core.kind);
  return {paths, std::move(kinds)};
}

int sum(const std::vector<int>& values) { return std::accumulate(values.begin(), values.end(), 0); }

}  // namespace

Hierarchy::Hierarchy(const std::vector<Path>& paths, std::vector<int> kinds)
    : groups_(paths.size()), kinds_(std::move(kinds)) {
  kinds_.resize(paths.size());
  for (std::size_t i = 1; i < paths.size(); ++i) {
    bool differs = false;
    for (int level = 0; level < levels; ++level) {
      differs = differs || paths[i][level] != paths[i - 1][level];
      groups_[i][level] = groups_[i - 1][level] + (differs ? 1 : 0);
    }
  }
}

std::vector<Pool> Hierarchy::split(const Pool& pool, int level) const {
  std::vector<Pool> groups;
  for (const int item : pool) {
    if (groups.empty() || group_of(groups.back().front(), level) != group_of(item, level)) groups.emplace_back();
    groups.back().push_back(item);
  }
  return groups;
}

std::vector<Pool> Hierarchy::carve(const Pool& pool, int count, int size) const {
  if (size == 0) return std::vector<Pool>(count);
  std::vector<Pool> pieces;
  carve_from(pool, 0, count, size, pieces);
  std::sort(pieces.begin(), pieces.end());
  return pieces;
}

void Hierarchy::carve_from(const Pool& pool, int level, int count, int size, std::vector<Pool>& pieces) const {
  if (count == 0) return;
  const std::vector<Pool> children = level < levels ? split(pool, level) : std::vector<Pool>{};
  const unsigned kinds = kinds_in(pool);
  const auto has_every_kind = [&](const Pool& child) { return kinds_in(child) == kinds; };
  const bool hybrid = (kinds & (kinds - 1)) != 0;
  if (hybrid && (children.empty() || !std::all_of(children.begin(), children.end(), has_every_kind))) {
    return carve_by_kind(pool, level, count, size, pieces);
  }
  if (children.empty()) {
    for (auto next = pool.begin(); count > 0; --count, next += size) pieces.emplace_back(next, next + size);
    return;
  }

  // Count what each child holds in its finest groups that will do for every piece.
  std::vector<int> weights(children.size());
  std::vector<int> capacities(children.size());
  for (int finest = levels - 1; finest >= level; --finest) {
    for (std::size_t i = 0; i < children.size(); ++i) {
      weights[i] = size_of(children[i]);
      capacities[i] = 0;
      for (const auto& group : split(children[i], finest)) capacities[i] += size_of(group) / size;
    }
    if (sum(capacities) >= count) break;
  }
  const std::vector<int> counts = deal(count, weights, capacities);
  const std::size_t first = pieces.size();
  for (std::size_t i = 0; i < children.size(); ++i) carve_from(children[i], level + 1, counts[i], size, pieces);

  // The remaining pieces have to span children.
  if (sum(counts) == count) return;
  Pool used;
  for (std::size_t i = first; i < pieces.size(); ++i) used.insert(used.end(), pieces[i].begin(), pieces[i].end());
  std::sort(used.begin(), used.end());
  Pool rest = without(pool, used);
  const int spanning = count - sum(counts);
  if (hybrid) return carve_by_kind(rest, level, spanning, size, pieces);
  // Neighbours in a row are what people expect, and are kept unless picking them by fit spans fewer groups.
  std::vector<Pool> in_a_row;
  carve_from(rest, levels, spanning, size, in_a_row);
  std::vector<Pool> by_fit;
  by_fit.reserve(spanning);
  for (int i = 0; i < spanning; ++i) by_fit.push_back(take(rest, size));
  const auto& better = widest_spans(by_fit) < widest_spans(in_a_row) ? by_fit : in_a_row;
  pieces.insert(pieces.end(), better.begin(), better.end());
}

Hierarchy::Path Hierarchy::widest_spans(const std::vector<Pool>& pieces) const {
  Path widest{};
  for (const auto& piece : pieces) {
    for (int level = 0; level < levels; ++level) widest[level] = std::max(widest[level], size_of(split(piece, level)));
  }
  return widest;
}

void Hierarchy::carve_by_kind(const Pool& pool, int level, int count, int size, std::vector<Pool>& pieces) const {
  std::map<int, Pool> by_kind;
  for (const int item : pool) by_kind[kinds_[item]].push_back(item);
  std::vector<Pool> mixed(count);
  Pool spare;
  int missing = size;
  for (auto& [kind, items] : by_kind) {
    const int each = std::min(missing, size_of(items) / count);
    std::vector<Pool> parts;
    if (each > 0) carve_from(items, level, count, each, parts);
    std::sort(parts.begin(), parts.end());
    Pool used;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      add_to(mixed[i], parts[i]);
      add_to(used, parts[i]);
    }
    for (const int item : without(items, used)) spare.push_back(item);
    missing -= each;
  }
  for (int i = 0; i < missing * count; ++i) add_to(mixed[i % count], {spare[i]});
  pieces.insert(pieces.end(), mixed.begin(), mixed.end());
}

Pool Hierarchy::take(Pool& pool, int size) const {
  Pool taken;
  take_from(pool, 0, size, taken);
  std::sort(taken.begin(), taken.end());
  pool = without(pool, taken);
  return taken;
}

void Hierarchy::take_from(const Pool& pool, int level, int size, Pool& taken) const {
  if (level == levels || size == size_of(pool)) {
    taken.insert(taken.end(), pool.begin(), pool.begin() + size);
    return;
  }
  std::vector<Pool> children = split(pool, level);
  while (size > 0) {
    // The smallest child that is enough; failing that, the largest.
    const auto misfit = [&](const Pool& child) {
      return std::pair{size_of(child) < size, std::abs(size_of(child) - size)};
    };
    const auto best = std::min_element(children.begin(), children.end(),
                                       [&](const Pool& a, const Pool& b) { return misfit(a) < misfit(b); });
    const int part = std::min(size, size_of(*best));
    take_from(*best, level + 1, part, taken);
    size -= part;
    children.erase(best);
  }
}

unsigned Hierarchy::kinds_in(const Pool& pool) const {
  unsigned kinds = 0;
  for (const int item : pool) kinds |= 1U << std::min(kinds_[item], 31);
  return kinds;
}

std::vector<int> deal(int count, const std::vector<int>& weights, const std::vector<int>& capacities) {
  std::vector<int> counts(weights.size());
  const auto comes_later = [&](int a, int b) {
    return std::tuple{std::int64_t{counts[a]} * weights[b], weights[b], a} >
           std::tuple{std::int64_t{counts[b]} * weights[a], weights[a], b};
  };
  std::priority_queue<int, std::vector<int>, decltype(comes_later)> open(comes_later);
  for (int group = 0; group < size_of(weights); ++group) {
    if (capacities[group] > 0) open.push(group);
  }
  for (; count > 0 && !open.empty(); --count) {
    const int group = open.top();
    open.pop();
    if (++counts[group] < capacities[group]) open.push(group);
  }
  return counts;
}

Pool all_positions(int count) {
  Pool pool(count);
  std::iota(pool.begin(), pool.end(), 0);
  return pool;
}

Pool without(const Pool& pool, const Pool& removed) {
  Pool result;
  std::set_difference(pool.begin(), pool.end(), removed.begin(), removed.end(), std::back_inserter(result));
  return result;
}

Pool common(const Pool& a, const Pool& b) {
  Pool result;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

void add_to(Pool& pool, const Pool& more) {
  const auto middle = pool.insert(pool.end(), more.begin(), more.end());
  std::inplace_merge(pool.begin(), middle, pool.end());
}

CoreLayout::CoreLayout(const Node& node) : cores(node.cores), tree(hierarchy_of(cores)) {
  for (int position = 0; position < size_of(cores); ++position) {
    if (cores[position].cpus.back() >= size_of(core_of_cpu_)) core_of_cpu_.resize(cores[position].cpus.back() + 1, -1);
    for (const int cpu : cores[position].cpus) core_of_cpu_[cpu] = position;
  }
}

Pool CoreLayout::cores_with(const IdSet& cpus) const {
  Pool pool;
  for (const int cpu : cpus) {
    if (cpu < size_of(core_of_cpu_) && core_of_cpu_[cpu] >= 0) pool.push_back(core_of_cpu_[cpu]);
  }
  std::sort(pool.begin(), pool.end());
  pool.erase(std::unique(pool.begin(), pool.end()), pool.end());
  return pool;
}

}  // namespace launch::placing
