#include "plan/claims.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "plan/planner.hpp"

namespace launch {
namespace {

/// For each of a claim's ranks. Empty where they do not fit.
std::vector<int> cores_for_claims(int cores, const std::vector<Claim>& claims) {
  std::vector<int> each;
  std::int64_t left = cores;
  int open_ranks = 0;
  for (const auto& claim : claims) {
    each.push_back(claim.cores_per_rank > 0 || claim.divisor == 1 ? claim.cores_per_rank
                                                                  : std::max(1, cores / claim.divisor / claim.ranks));
    left -= std::int64_t{each.back()} * claim.ranks;
    open_ranks += each.back() == 0 ? claim.ranks : 0;
  }
  if (left < open_ranks) return {};
  std::replace(each.begin(), each.end(), 0, static_cast<int>(left / std::max(1, open_ranks)));
  return each;
}

/// For all of a claim's ranks. Those that are left go one by one to the open claim that has fewest for each rank.
std::vector<int> gpus_for_claims(int gpus, const std::vector<Claim>& claims) {
  std::vector<int> counts;
  std::vector<int> open;
  for (const auto& claim : claims) {
    if (!claim.gpus_per_rank && claim.divisor == 1) open.push_back(size_of(counts));
    counts.push_back(claim.gpus_per_rank ? *claim.gpus_per_rank * claim.ranks
                     : claim.divisor > 1 ? gpus / claim.divisor
                                         : 0);
  }
  const int asked = std::accumulate(counts.begin(), counts.end(), 0);
  if (asked > gpus)
    throw Error(fmt::format("the parts ask for {} together, and a node has {}", count_of(asked, "GPU"), gpus),
                "lower --gpus-per-rank");
  for (int left = gpus - asked; left > 0 && !open.empty(); --left)
    ++counts[*std::min_element(open.begin(), open.end(), [&](int a, int b) {
      return counts[a] * claims[b].ranks < counts[b] * claims[a].ranks;
    })];
  return counts;
}

}  // namespace

std::vector<Node> divide_node(const Node& node, const std::vector<Claim>& claims, bool may_share) {
  const int cores = size_of(node.cores);
  const std::vector<int> each = cores_for_claims(cores, claims);
  if (each.empty() && !may_share) {
    throw Error(fmt::format("the parts do not fit on {} together", count_of(cores, "core")),
                "run fewer ranks, lower --cores-per-rank, or add --oversubscribe");
  }
  const std::vector<int> gpus = gpus_for_claims(size_of(node.gpus), claims);
  // Parts with GPUs choose first, to be next to them, and then those whose ranks need most room.
  std::vector<int> order(claims.size());
  std::iota(order.begin(), order.end(), 0);
  const auto need = [&](int i) { return std::pair{gpus[i] > 0, each.empty() ? 0 : each[i]}; };
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return need(a) > need(b); });

  std::vector<Node> pieces(claims.size());
  Node rest = node;
  for (const int i : order) {
    Node& piece = pieces[i] = rest;
    piece.gpus = part_of(rest, size_of(rest.cores), gpus[i]).gpus;
    std::erase_if(rest.gpus, [&](const Gpu& gpu) {
      return std::any_of(piece.gpus.begin(), piece.gpus.end(), [&](const Gpu& own) { return own.id == gpu.id; });
    });
    if (!each.empty()) {
      IdSet cpus;
      for (const auto& rank : make_plan(piece, {.ranks = claims[i].ranks, .cores_per_rank = each[i]}).ranks)
        cpus.insert(rank.cpus);
      piece = restricted_to(piece, cpus);
      rest = restricted_to(rest, cpus_of(rest) - cpus);
    }
    piece.memory_limit_mib =
        each.empty() ? memory_mib_of(node) / size_of(claims) : memory_mib_of(node) * size_of(piece.cores) / cores;
    if (node.cpu_quota > 0) piece.cpu_quota = std::max(1, node.cpu_quota * size_of(piece.cores) / cores);
  }
  return pieces;
}

}  // namespace launch
