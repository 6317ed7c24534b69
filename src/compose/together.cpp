#include "compose/together.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "plan/claims.hpp"
#include "plan/planner.hpp"

namespace launch {
namespace {

std::string part_name(int part) { return fmt::format("part {}", part + 1); }

Claim claim_of(const Target& part) {
  const JobRequest& request = part.request;
  const Spec& spec = request.spec;
  const Node& node = part.type.node;
  if (spec.per == RanksPer::slot)
    throw Error("SPEC " + spec.text + " would take every slot of the nodes that the parts share",
                "give a number of ranks");
  const int ranks =
      spec.per == RanksPer::number ? spec.ranks : std::max(1, ranks_per_node(node, spec.per) / spec.node_divisor);
  const std::int64_t on_node = std::int64_t{ranks} * (part.is_here() ? spec.nodes : 1);
  if (on_node > limits::ranks_per_node)
    throw Error(fmt::format("SPEC {} is {} ranks on one machine", spec.text, on_node),
                fmt::format("the limit is {}", limits::ranks_per_node));
  std::optional<int> gpus = request.shape.gpu == false ? 0 : request.shape.gpus_per_rank;
  if (!gpus && spec.per == RanksPer::gpu && on_node == ranks) gpus = 1;
  return {static_cast<int>(on_node), request.shape.cores_per_rank, spec.node_divisor, gpus};
}

std::vector<Layout> on_shared_nodes(const Target& target, Node& whole) {
  std::vector<Target> parts;
  std::vector<Claim> claims;
  Words claim_words;
  for (int i = 0; i < size_of(target.request.parts); ++i) {
    claims.push_back(from_origin(part_name(i), [&] { return claim_of(parts.emplace_back(part_target(target, i))); }));
    claim_words.push_back(claim_text(claims.back()));
  }
  const bool is_guess = target.type.knowledge == Knowledge::guessed;
  const bool oversubscribes =
      std::any_of(parts.begin(), parts.end(), [](const Target& part) { return part.request.shape.oversubscribe; });
  whole = target.type.node;
  if (target.request.asks.memory_mib > 0) whole.memory_limit_mib = target.request.asks.memory_mib;
  const std::vector<Node> pieces =
      is_guess ? std::vector(claims.size(), whole)
               : divide_node(whole, claims, oversubscribes || target.place.scheduler() == nullptr);

  std::vector<Layout> layouts;
  for (int i = 0; i < size_of(parts); ++i) {
    Target& part = parts[i];
    part.type.node = pieces[i];
    part.request.asks.memory_mib = 0;
    part.request.spec = {.nodes = target.is_here() ? 1 : part.request.spec.nodes,
                         .ranks = claims[i].ranks,
                         .text = part.request.spec.text};
    RankSetup& setup = layouts.emplace_back(from_origin(part_name(i), [&] { return lay_out(part); })).setup;
    // The table is for a piece, so each node divides itself again.
    setup.fingerprint.clear();
    setup.claims = claim_words;
    setup.placement.oversubscribe = setup.placement.oversubscribe || oversubscribes;
  }
  return layouts;
}

/// The plan of a whole node, from those of its pieces.
Plan joined_plan(Node node, const std::vector<Layout>& parts) {
  Plan plan{.node = std::move(node), .threads = parts.front().plan.threads};
  plan.idle_gpus = size_of(plan.node.gpus);
  IdSet used;
  for (const auto& part : parts) {
    plan.idle_gpus -= size_of(part.plan.node.gpus) - part.plan.idle_gpus;
    for (const auto& rank : part.plan.ranks) {
      plan.shares_cores = plan.shares_cores || used.intersects(rank.cpus);
      used.insert(plan.ranks.emplace_back(rank).cpus);
    }
  }
  plan.idle_cores = size_of(plan.node.cores) - size_of(restricted_to(plan.node, used).cores);
  return plan;
}

/// Whole nodes, each large enough for any part.
void size_job(Layout& layout, const Target& target, bool shares_nodes) {
  Resources& all = layout.resources = {.nodes = 0,
                                       .ranks_per_node = 0,
                                       .total_ranks = 0,
                                       .gpu_type = layout.parts.front().resources.gpu_type,
                                       .memory_mib = target.request.asks.memory_mib};
  const auto add = [&](int& sum, int more, bool adds_up) { sum = adds_up ? sum + more : std::max(sum, more); };
  for (int i = 0; i < size_of(layout.parts); ++i) {
    Layout& part = layout.parts[i];
    const Resources& own = part.resources;
    if (!own.fills_nodes() || std::int64_t{all.total_ranks} + own.total_ranks > limits::total_ranks)
      throw Error(part_name(i) + " has unlike nodes, or too many ranks", "give it a number of ranks for each node");
    layout.blocks.push_back({shares_nodes ? 0 : all.nodes, own.nodes, own.ranks_per_node});
    part.setup.part = i + 1;
    part.setup.first_rank = all.total_ranks;
    add(all.nodes, own.nodes, !shares_nodes);
    add(all.total_ranks, own.total_ranks, true);
    add(all.ranks_per_node, own.ranks_per_node, shares_nodes);
    add(all.gpus_per_node, own.gpus_per_node, shares_nodes);
    for (const auto& note : part.notes) layout.notes.push_back(part_name(i) + ": " + note);
  }
  for (auto& part : layout.parts) part.setup.size = all.total_ranks;
  if (target.type.knowledge == Knowledge::guessed) return;
  all.gpus_per_node = std::min(all.gpus_per_node, size_of(target.type.node.gpus));
  all.node_cpus = size_of(target.type.node.cores) * target.type.threads_per_core;
  all.overcommit = all.ranks_per_node > all.node_cpus;
}

}  // namespace

Target part_target(const Target& target, int part) {
  Target result = target;
  const JobRequest& own = target.request.parts.at(part);
  JobRequest& request = result.request;
  request.parts.clear();
  request.asks.array.at_once = 0;
  request.spec = own.spec;
  request.shape = own.shape;
  request.origins = own.origins;
  if (request.traits.own_words.empty()) request.program = own.program;
  result.machine.rules.whole_nodes_only = true;
  result.machine.queues.clear();
  // The job has checked that they are enough, and deals them out.
  std::vector<Host> hosts;
  if (!target.is_here() && target.place.scheduler() == nullptr)
    hosts.assign(own.spec.nodes, {target.place.hosts().front().name});
  result.place = target.place.with_hosts(std::move(hosts));
  return result;
}

Layout lay_out_together(const Target& target) {
  const JobRequest& request = target.request;
  const bool shares_nodes = request.where.same_nodes || target.is_here();
  Layout layout;
  Node whole;
  if (shares_nodes) layout.parts = on_shared_nodes(target, whole);
  for (int i = 0; !shares_nodes && i < size_of(request.parts); ++i)
    layout.parts.push_back(from_origin(part_name(i), [&] { return lay_out(part_target(target, i)); }));
  size_job(layout, target, shares_nodes);
  layout.plan = shares_nodes ? joined_plan(std::move(whole), layout.parts) : layout.parts.front().plan;
  layout.is_estimate = layout.parts.front().is_estimate;
  layout.setup = {.size = layout.resources.total_ranks, .together = true};
  layout.hosts = hosts_of_blocks(target.place.hosts(), layout.blocks);
  if (shares_nodes && !layout.is_estimate && layout.plan.shares_cores)
    layout.notes.emplace_back("the parts share cores; for timings run fewer ranks");
  if (shares_nodes && !layout.is_estimate && layout.plan.idle_cores > 0)
    layout.notes.push_back(fmt::format("{} of {} cores idle; change --cores-per-rank", layout.plan.idle_cores,
                                       layout.plan.node.cores.size()));
  return layout;
}

}  // namespace launch
