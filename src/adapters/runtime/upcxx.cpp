#include "adapters/runtime/upcxx.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/runtime.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace launch {

ResourceSets resource_sets(const UpcxxOptions& options, const Node& node) {
  IdSet packages;
  for (const auto& core : node.cores) packages.insert(core.package);
  const int cores = size_of(node.cores);
  const int gpus = size_of(node.gpus);
  ResourceSets sets;
  sets.per_node = options.by_socket || gpus == 0 ? packages.size() : gpus;
  if (options.sets_per_node > 0) sets.per_node = options.sets_per_node;
  sets.cores = options.cores_per_set > 0 ? options.cores_per_set : std::max(1, cores / sets.per_node);
  sets.gpus = options.gpus_per_set.value_or(gpus / sets.per_node);
  sets.ranks = sets.cores;
  if (sets.per_node * sets.cores > cores || sets.per_node * sets.gpus > gpus) {
    throw Error(fmt::format("{} of {} and {} cannot fit on {} and {}", count_of(sets.per_node, "resource set"),
                            count_of(sets.cores, "core"), count_of(sets.gpus, "GPU"), count_of(cores, "core"),
                            count_of(gpus, "GPU")),
                "lower --sets-per-node, --cores-per-set or --gpus-per-set (RS_PER_HOST, CPU_PER_RS, GPU_PER_RS)");
  }
  return sets;
}

Environment shared_heap_variables(std::string_view size) {
  size = trim(size);
  if (!size.ends_with('%')) {
    const std::int64_t mib = parse_mib(size);
    return {{"UPCXX_SHARED_HEAP_SIZE", fmt::format("{}MB", mib)}, {"GASNET_MAX_SEGSIZE", fmt::format("{}MB/P", mib)}};
  }
  const auto percent = fraction(trim(size.substr(0, size.size() - 1)));
  if (!percent || *percent < 0.01 || *percent > 100) {
    throw Error(fmt::format("{} is not a share of the node's memory", in_quotes(size)),
                "give a percentage above 0 and up to 100, or a size such as 128MB");
  }
  const bool whole = *percent == static_cast<int>(*percent);
  return {
      {"UPCXX_SHARED_HEAP_SIZE", "MAX"},
      {"GASNET_MAX_SEGSIZE", whole ? fmt::format("{:.2f}/H", *percent / 100) : fmt::format("{:g}/H", *percent / 100)}};
}

Environment gasnet_variables(const UpcxxOptions& options, int total_ranks) {
  // A receive buffer for each peer and adapter, and never fewer than suit 778 nodes of 42 ranks.
  constexpr int least_peers = 42 * 778;
  Environment variables = {
      {"GASNET_USE_SRQ", "1"},
      {"GASNET_USE_XRC", options.odp ? "0" : "1"},
      {"GASNET_AM_CREDITS_PP", std::to_string(options.hcas)},
      {"GASNET_RBUF_COUNT", std::to_string(std::int64_t{options.hcas} * std::max(least_peers, total_ranks))}};
  if (options.odp) variables["GASNET_USE_ODP"] = "1";
  return variables;
}

namespace {

class Upcxx : public Runtime {
 public:
  Upcxx()
      : Runtime({.name = "upcxx",
                 .old_variables = {"sets-per-node", "cores-per-set", "gpus-per-set"},
                 .shares_gpus = true,
                 .changes_binding = true}) {}

  std::optional<ResourceSets> sets(const JobRequest& request, const Node& node) const override {
    return resource_sets(request.around.upcxx, node);
  }

  void describe_rank(RankSetup& setup, const JobRequest& request) const override {
    setup.hcas = request.around.upcxx.hcas;
    setup.hca_policy = request.around.upcxx.policy;
  }

  void set_variables(JobVariables& variables, const RuntimeContext& context) const override {
    const UpcxxOptions& options = context.request.around.upcxx;
    variables.defaults.merge(gasnet_variables(options, context.layout.resources.total_ranks));
    if (!options.shared_heap.empty()) variables.exports.merge(shared_heap_variables(options.shared_heap));
  }
};

}  // namespace

const Runtime& upcxx_runtime() {
  static const Upcxx runtime;
  return runtime;
}

}  // namespace launch
