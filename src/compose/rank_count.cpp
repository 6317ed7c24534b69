#include "compose/rank_count.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

int divided_up(int count, int by) { return (count + by - 1) / by; }

/// One rank for each GPU, or else each core. Sizes each rank in `request`, so that all are alike.
int ranks_that_fit(JobRequest& request, const Target& target) {
  JobRequest::Shape& shape = request.shape;
  const Node& node = target.type.node;
  const int cores = size_of(node.cores);
  const int gpus = target.request.shape.gpu == false || shape.gpus_per_rank == 0 ? 0 : size_of(node.gpus);
  const int by_cores = std::max(1, cores / std::max(1, shape.cores_per_rank));
  if (gpus == 0) {
    shape.cores_per_rank = std::max(1, shape.cores_per_rank);
    return by_cores;
  }
  shape.gpus_per_rank = shape.gpus_per_rank.value_or(1);
  const int fit = std::clamp(gpus / *shape.gpus_per_rank, 1, by_cores);
  // An origin makes it size the request too.
  if (request.spec.count < fit) request.origins.try_emplace("gpus-per-rank", Origin{Source::flag, "-n"});
  return fit;
}

}  // namespace

JobRequest with_rank_count(JobRequest request, const Target& target, Words& notes) {
  const int count = request.spec.count;
  if (request.shape.total_ranks > 0)
    throw Error(fmt::format("both -n and {} give the number of ranks", request.origin_of("total-ranks")),
                "give one of them");
  int each = count;
  if (!target.submits()) {
    const Site& site = target.site;
    each = divided_up(count, std::max(1, site.named_hosts.empty() && site.allocation ? site.allocation->nodes
                                                                                     : size_of(site.named_hosts)));
  } else if (target.type.knowledge != Knowledge::guessed) {
    each = std::min(count, ranks_that_fit(request, target));
  } else {
    request.shape.cores_per_rank = std::max(1, request.shape.cores_per_rank);
    if (count > 1)
      notes.push_back(fmt::format(
          "the nodes' size is not known, so all {} ranks are to be on one; NODES:RANKS spreads them", count));
  }
  const int nodes = divided_up(count, each);
  if (each > limits::ranks_per_node || nodes > limits::hosts) {
    throw Error(fmt::format("-n {} makes {} with {} each", count, count_of(nodes, "node"), count_of(each, "rank")),
                fmt::format("the limits are {} nodes and {} ranks on each", limits::hosts, limits::ranks_per_node));
  }
  request.spec = {.nodes = nodes, .ranks = each, .text = request.spec.text};
  if (count % each != 0) {
    request.shape.total_ranks = count;
    request.origins["total-ranks"] = {Source::flag, "-n"};
  }
  return request;
}

}  // namespace launch
