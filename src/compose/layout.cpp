#include "compose/layout.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "compose/seats.hpp"
#include "compose/share.hpp"
#include "compose/together.hpp"
#include "model/wrapper_flags.hpp"
#include "plan/free_part.hpp"
#include "plan/nics.hpp"
#include "plan/planner.hpp"
#include "plan/settle.hpp"

namespace launch {
namespace {

/// Divides one node, and sizes the request for it.
class Divider {
 public:
  Divider(const Target& target, const std::vector<Hold>& held)
      : target_(target),
        held_(held),
        request_(target.request),
        runtime_(target.runtime->traits),
        node_(target.type.node),
        guessed_(target.type.knowledge == Knowledge::guessed) {}

  Layout run() {
    if (request_.shape.gpu == false) placement_.gpus_per_rank = 0;
    if (request_.shape.gpu == false && request_.shape.gpus_per_rank > 0) {
      throw Error(fmt::format("{} turns GPUs off, but {} asks for some", request_.origin_of("gpu"),
                              request_.origin_of("gpus-per-rank")),
                  "give one of them");
    }
    if (request_.shape.gpus_per_rank) placement_.gpus_per_rank = request_.shape.gpus_per_rank;
    if (placement_.gpus_per_rank == 0) node_.gpus.clear();
    placement_.cores_per_rank = request_.shape.cores_per_rank;
    placement_.interleave = request_.shape.all_gpus_visible.value_or(runtime_.shows_all_gpus);
    placement_.oversubscribe = request_.shape.oversubscribe || request_.spec.per == RanksPer::slot;
    if (target_.place.scheduler() == nullptr) placement_.max_ranks_per_core = limits::local_ranks_per_core;
    choose_threads();
    take_part();
    count_ranks();
    size_request();
    describe_ranks();
    plan();
    describe_table();
    return std::move(layout_);
  }

 private:
  int cores() const { return size_of(node_.cores); }
  int gpus() const { return size_of(node_.gpus); }

  /// On each node, where the allocation or the user's own words for the scheduler fix that.
  std::optional<int> granted_gpus() const {
    if (target_.site.allocation)
      return target_.type.request_gpus ? target_.site.allocation->gpus_per_node : std::nullopt;
    const auto& wish = target_.wishes.gpus;
    if (!wish || wish->per == Wishes::Gpus::other) return std::nullopt;
    if (wish->per == Wishes::Gpus::node) return wish->count;
    if (wish->per == Wishes::Gpus::job) return wish->count / request_.spec.nodes;
    if (request_.spec.per != RanksPer::number) return std::nullopt;
    return std::min(wish->count, limits::ranks_per_node) * request_.spec.ranks;
  }

  /// A scheduler may count fewer hardware threads than there are. Each node then uses those that it has.
  void choose_threads() {
    const int wanted = placement_.threads_per_core = request_.shape.threads_per_core;
    const int most = hardware_threads_of(node_);
    if (wanted <= most || guessed_ || target_.type.knowledge == Knowledge::counted) return;
    throw Error(fmt::format("{}: {} is more than the {} that a core has here", request_.origin_of("threads-per-core"),
                            wanted, count_of(most, "hardware thread")),
                fmt::format("give {}, or leave it out", most));
  }

  /// For 1/K, and for an allocation that is less than the profile's node.
  void take_part() {
    const int divisor = request_.spec.node_divisor;
    usable_cores_ = cores();
    usable_gpus_ = std::min(gpus(), granted_gpus().value_or(gpus()));
    const int allocated =
        target_.site.allocation && !guessed_ ? allocated_cpus(*target_.site.allocation, request_.spec) : 0;
    if (allocated > 0 && allocated < cores() * target_.type.threads_per_core) {
      usable_cores_ = std::max(1, allocated / target_.type.threads_per_core);
    }

    std::int64_t memory_mib = memory_mib_of(node_);
    // Where a profile's figures are budgets, the node has more than they say.
    if (request_.asks.memory_mib > memory_mib && memory_mib > 0 && target_.type.measured_memory && !guessed_) {
      throw Error(fmt::format("{}: {} MiB is more than a node's {} MiB", request_.origin_of("mem"),
                              request_.asks.memory_mib, memory_mib),
                  "ask for less");
    }
    memory_mib = memory_mib * usable_cores_ / cores() / divisor;
    node_.memory_limit_mib = request_.asks.memory_mib > 0 ? request_.asks.memory_mib : memory_mib;
    if (divisor == 1 && usable_cores_ == cores() && usable_gpus_ == gpus()) return;
    if (divisor > usable_cores_ && !placement_.oversubscribe) {
      throw Error(fmt::format("SPEC {}: a node has {}, so that part has none", request_.spec.text,
                              count_of(usable_cores_, "core")),
                  fmt::format("take at least 1/{}", usable_cores_));
    }
    placement_.part_cores = std::max(1, usable_cores_ / divisor);
    placement_.part_gpus = std::min(usable_gpus_, std::max(1, (usable_gpus_ + target_.type.other_gpus) / divisor));
  }

  /// On each node, by SPEC. Also picks jsrun's resource sets.
  int ranks_by_spec() {
    const Spec& spec = request_.spec;
    int ranks = spec.ranks;
    if (spec.per != RanksPer::number) {
      const Node part =
          placement_.part_cores > 0 ? part_of(node_, placement_.part_cores, placement_.part_gpus) : Node{};
      ranks =
          from_origin("SPEC " + spec.text, [&] { return ranks_per_node(part.cores.empty() ? node_ : part, spec.per); });
    }
    const bool may_have_sets =
        target_.starter != nullptr && target_.starter->traits.has_resource_sets && placement_.part_cores == 0;
    const auto sets = may_have_sets ? target_.runtime->sets(request_, node_) : std::nullopt;
    if (!sets) return ranks;
    if (spec.per == RanksPer::core) ranks = sets->per_node * sets->ranks;
    if (ranks % sets->per_node == 0) layout_.sets = sets;
    return ranks;
  }

  struct RankCount {
    int most_on_node = 0;
    std::int64_t total = 0;
  };

  RankCount count_slots() {
    RankCount count;
    for (auto& host : layout_.hosts) {
      host.slots = std::max(1, host.slots);
      count.total += host.slots;
      count.most_on_node = std::max(count.most_on_node, host.slots);
    }
    is_uneven_ = count.total != std::int64_t{request_.spec.nodes} * count.most_on_node;
    if (is_uneven_ && (target_.starter == nullptr || !target_.starter->traits.comes_with_mpi)) {
      throw Error("SPEC " + request_.spec.text + ": the nodes have unlike numbers of slots",
                  "give a number of ranks, or --starter mpirun");
    }
    return count;
  }

  int asked_total(const RankCount& full) const {
    const int asked = request_.shape.total_ranks;
    const int ranks = full.most_on_node;
    if (asked <= full.total && asked > full.total - ranks && !is_uneven_) return asked;
    throw Error(fmt::format("{}: {} does not fill every node but the last of SPEC {}",
                            request_.origin_of("total-ranks"), asked, request_.spec.text),
                fmt::format("with {} on a node, that many need SPEC {}:{}", count_of(ranks, "rank"),
                            (asked + ranks - 1) / ranks, ranks));
  }

  void count_ranks() {
    const Spec& spec = request_.spec;
    layout_.hosts = target_.place.hosts();
    RankCount full{ranks_by_spec()};
    full.total = std::int64_t{spec.nodes} * full.most_on_node;
    if (spec.per == RanksPer::slot && !layout_.hosts.empty()) full = count_slots();
    const std::int64_t total = request_.shape.total_ranks > 0 ? asked_total(full) : full.total;
    const std::int64_t on_one_node = target_.is_here() || spec.nodes == 1 ? total : full.most_on_node;
    if (total > limits::total_ranks || on_one_node > limits::ranks_per_node) {
      throw Error(
          fmt::format("SPEC {} is {} ranks, {} of them on one machine", spec.text, total, on_one_node),
          fmt::format("the limits are {} in all and {} on a machine", limits::total_ranks, limits::ranks_per_node));
    }
    placement_.ranks = static_cast<int>(on_one_node);
    layout_.resources = {.nodes = target_.is_here() ? 1 : spec.nodes,
                         .ranks_per_node = placement_.ranks,
                         .total_ranks = static_cast<int>(total)};
    if (!is_uneven_) fill_hosts();
  }

  void fill_hosts() {
    // One of LSF's slots may have several cores.
    const int cpus = target_.site.allocation && !request_.names_hosts()
                         ? allocated_cpus(*target_.site.allocation, request_.spec)
                         : 0;
    int left = layout_.resources.total_ranks;
    for (auto& host : layout_.hosts) {
      const int ranks = std::min(left, placement_.ranks);
      if (host.slots > 0 && ranks > std::max(host.slots, cpus) && !placement_.oversubscribe) {
        throw Error(fmt::format("SPEC {} puts {} on {}, which has {}", request_.spec.text, count_of(ranks, "rank"),
                                host.name, count_of(host.slots, "slot")),
                    "run fewer ranks per node, or add --oversubscribe");
      }
      left -= host.slots = ranks;
    }
  }

  /// Whether the job asks for part of a node, and if so for how many cores and GPUs.
  void size_request() {
    const Share share = choose_share(target_, {placement_.ranks, usable_cores_, usable_gpus_, gpus(),
                                               placement_.part_gpus, placement_.gpus_per_rank});
    layout_.in_shared_queue = share.in_shared_queue;
    layout_.resources = resources_for(target_, share, layout_.resources, node_.memory_limit_mib);
    if (!share.is_whole) share_cores_ = std::max(1, share.cores);
    if (!share.is_whole && share.is_default) layout_.default_part_gpus = share.gpus_each;
    if (!share.note.empty()) layout_.notes.push_back(share.note);
    if (!share.is_whole && share.cores_each > 0) {
      placement_.cores_per_rank = share.cores_each;
      if (placement_.ranks * share.gpus_each <= gpus() && share.gpus_each > 0)
        placement_.gpus_per_rank = share.gpus_each;
      if (request_.asks.memory_mib == 0) node_.memory_limit_mib = node_.memory_limit_mib * share.cores / usable_cores_;
    }
    if (layout_.resources.memory_per_cpu_mib > 0) node_.memory_limit_mib = layout_.resources.memory_mib;
  }

  void plan() {
    Placement placement = placement_;
    // Other hosts' hardware is not ours to judge, and unbound ranks are the user's.
    const bool borrows_hardware = guessed_ && target_.place.scheduler() == nullptr;
    if (borrows_hardware || !request_.shape.bind) placement.oversubscribe = true;
    if (borrows_hardware && placement.gpus_per_rank > gpus()) placement.gpus_per_rank.reset();
    const std::string place = target_.is_here()         ? "this machine"
                              : target_.site.allocation ? "the allocation's nodes"
                                                        : "the nodes of " + target_.machine.name;
    layout_.plan = from_origin(fmt::format("SPEC {} on {}", request_.spec.text, place),
                               [&] { return make_plan(node_, placement); });
    const bool has_idle = layout_.plan.idle_cores > 0 || layout_.plan.idle_gpus > 0;
    layout_.is_local_part =
        target_.is_here() && request_.shape.bind && runtime_.has_ranks && !runtime_.sizes_itself &&
        (placement.part_cores > 0 || (has_idle && (placement.cores_per_rank > 0 || placement.gpus_per_rank > 0)));
    if (layout_.is_local_part) layout_.plan = on_free_part(node_, placement, std::move(layout_.plan), held_);
    if (layout_.setup.hcas > 0) assign_hcas(layout_.plan, layout_.setup.hcas, layout_.setup.hca_policy);

    layout_.is_estimate = guessed_ || target_.type.knowledge == Knowledge::counted;
    if (target_.is_here() && request_.spec.nodes > 1) {
      layout_.notes.push_back(
          fmt::format("no scheduler or host list, so all {} ranks run on this machine", placement_.ranks));
    }
    // What a job has not asked for is not idle, and UPC++ shares GPUs by design.
    const bool holds_it_all = layout_.resources.whole_nodes || placement_.part_cores > 0;
    const bool is_worth_saying = layout_.plan.shares_cores || (holds_it_all && !runtime_.shares_gpus);
    if (is_worth_saying && !guessed_ && request_.shape.bind && runtime_.has_ranks)
      append(layout_.notes, layout_.plan.notes);
    const int rank_cores = layout_.plan.ranks.front().cores;
    if (!runtime_.sizes_itself && !guessed_ && request_.shape.reserved_cores >= rank_cores) {
      throw Error(fmt::format("{}: each rank has {}, and {} are to be reserved", request_.origin_of("reserved-cores"),
                              count_of(rank_cores, "core"), *request_.shape.reserved_cores),
                  fmt::format("reserve at most {}, or run fewer ranks per node", rank_cores - 1));
    }
  }

  void describe_ranks() {
    layout_.setup = {.size = layout_.resources.total_ranks,
                     .placement = placement_,
                     .reserved_cpus = target_.type.reserved_cpus,
                     .unbound = !request_.shape.bind,
                     .strict_memory = request_.shape.strict_memory,
                     .pin_threads = request_.shape.pin_threads,
                     .single_thread = request_.shape.openmp == false,
                     .reserved_cores = request_.shape.reserved_cores.value_or(0),
                     .preload = request_.around.preload,
                     .engine = request_.around.container.engine,
                     .report = request_.traits.reports_binding,
                     .debug = request_.output.debug};
    layout_.setup.share_cores = share_cores_;
    // A probe has to start, so that `launch check` can show what is missing.
    if (!request_.traits.reports_binding && request_.was_asked("gpus-per-rank")) {
      layout_.setup.asked_gpus = gpus_asked_for(request_);
    } else if (!request_.traits.reports_binding && request_.spec.per == RanksPer::gpu) {
      layout_.setup.asked_gpus = 1;
    }
    layout_.setup.leaves_ucx = target_.site.nic_configs.ucx;
    layout_.site_picks_nics = target_.site.nic_configs.ucx || target_.site.nic_configs.nccl;
    if (layout_.setup.engine != Engine::none) {
      for (const auto& [name, value] : request_.around.env) layout_.setup.container_variables.push_back(name);
    }
    target_.runtime->describe_rank(layout_.setup, request_);
  }

  /// What each node needs to check the plan against its grant.
  void describe_table() {
    const Plan& plan = layout_.plan;
    RankSetup& setup = layout_.setup;
    setup.table = table_of(plan);
    setup.threads = plan.threads;
    if (!plan.node.gpus.empty() && !layout_.is_estimate) setup.gpu_vendor = plan.node.gpus.front().vendor;
    if (layout_.sets) {
      setup.set_size = std::exchange(setup.placement.ranks, 0) / layout_.sets->per_node;
    } else if (is_uneven_) {
      setup.placement.ranks = 0;
    } else if (guessed_) {
      setup.planned_gpus = placement_.oversubscribe ? std::min(1, gpus_asked_for(request_))
                                                    : gpus_asked_for(request_) * placement_.ranks;
    } else {
      setup.planned_cores = size_of(plan.node.cores) - plan.idle_cores;
      setup.planned_gpus = size_of(plan.node.gpus) - plan.idle_gpus;
      setup.rank_per_gpu = request_.spec.per == RanksPer::gpu;
      if (!layout_.is_estimate && request_.shape.bind && fits_in_words(setup.table))
        setup.fingerprint = fingerprint_of(node_);
    }
  }

  const Target& target_;
  const std::vector<Hold>& held_;
  const JobRequest& request_;
  const RuntimeTraits& runtime_;
  Node node_;
  bool guessed_;
  int usable_cores_ = 0;
  int usable_gpus_ = 0;
  int share_cores_ = 0;
  bool is_uneven_ = false;
  Placement placement_;
  Layout layout_;
};

}  // namespace

int gpus_asked_for(const JobRequest& request) {
  return request.shape.gpus_per_rank.value_or(request.shape.gpu == true ? 1 : 0);
}

Layout lay_out(const Target& target, const std::vector<Hold>& held) {
  const auto divide = [&](const Target& whose) { return Divider(whose, held).run(); };
  return seat_array(target, target.request.parts.empty() ? divide(target) : lay_out_together(target), divide);
}

}  // namespace launch
