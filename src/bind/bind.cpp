#include "bind/bind.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/runtime/container.hpp"
#include "adapters/runtime/rank_environment.hpp"
#include "adapters/runtime/runtime.hpp"
#include "adapters/starter/starter.hpp"
#include "bind/watcher.hpp"
#include "model/wrapper_flags.hpp"
#include "plan/claims.hpp"
#include "plan/gpu_mask.hpp"
#include "plan/settle.hpp"
#include "sys/affinity.hpp"
#include "sys/hardware/probe.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

void say(const std::string& line) { sys::write_all(2, "launch: " + line + "\n"); }

/// Says `message` once in the whole job: the first node to claim its file speaks for all.
void say_once(const RankSetup& setup, const std::string& kind, const std::string& message) {
  const std::string& file = setup.watch.reports;
  if (file.empty()) return say(fmt::format("{}: {}", kind, message));
  if (!sys::create_exclusively(fmt::format("{}/.said.{:x}", sys::parent_of(file), std::hash<std::string>{}(message)),
                               ""))
    return;
  const bool has_peers = setup.size > setup.placement.ranks;
  say(fmt::format("{}: on {}{}: {}", kind, sys::host_name(), has_peers ? ", and any node like it" : "", message));
}

void check_hand_table(RankSetup& setup, const RankIdentity& identity, const Grant& grant) {
  const BindingTable& table = setup.table;
  const auto row = static_cast<std::size_t>(identity.local_rank);
  for (const auto& [flag, groups] : {std::pair{"--cpus", table.cpus.size()}, std::pair{"--mems", table.numa.size()},
                                     std::pair{"--gpus", table.gpus.size()}, std::pair{"--nics", table.nics.size()}}) {
    if (groups == 0 || row < groups) continue;
    throw Error(
        fmt::format("{} has {}, and none for local rank {}", flag, count_of(static_cast<int>(groups), "group"), row),
        "give one group for each rank of a node, joined by /");
  }
  if (!table.cpus.empty() && !grant.cpus.includes(table.cpus[row])) {
    throw Error(fmt::format("--cpus gives local rank {} CPUs {}, but it may use only {}", row,
                            table.cpus[row].to_string(), grant.cpus.to_string()),
                "name CPUs among those, and switch the launcher's own binding off (--bind-to none, --cpu-bind=none)");
  }
  if (!table.numa.empty() && !grant.memory_nodes.empty() && !grant.memory_nodes.includes(table.numa[row])) {
    throw Error(fmt::format("--mems gives local rank {} NUMA nodes {}, but it may use only {}", row,
                            table.numa[row].to_string(), grant.memory_nodes.to_string()),
                "name nodes among those");
  }
  if (table.gpus.empty()) return;
  if (!setup.gpu_vendor) {
    const auto found = visible_gpus(glance_at_node(grant.cpus, true).gpus, {});
    setup.gpu_vendor = found.empty() ? GpuVendor::nvidia : found.front().vendor;
  }
  const auto allowed = inherited_gpu_names(*setup.gpu_vendor, grant.environment);
  for (const auto& name : table.gpus[row]) {
    if (!allowed || contains(*allowed, name)) continue;
    throw Error(fmt::format("--gpus gives local rank {} GPU {}, but the inherited mask has {}", row, name,
                            allowed->empty() ? "none" : "only " + join(*allowed, ",")),
                fmt::format("name GPUs as {} does", gpu_mask_variable(*setup.gpu_vendor)));
  }
}

Node own_piece(const RankSetup& setup, const Grant& grant) {
  RankSetup with_gpus = setup;
  with_gpus.placement.gpus_per_rank.reset();
  std::vector<Claim> claims;
  for (const auto& text : setup.claims) claims.push_back(parse_claim(text));
  const bool may_share = setup.placement.oversubscribe || setup.placement.max_ranks_per_core > 1;
  return divide_node(granted_part(probe_node(), grant, with_gpus), claims, may_share).at(setup.part - 1);
}

/// The setup of the rank's own part. Gives this process that part's variables.
RankSetup enter_part(const RankSetup& outer, RankIdentity& identity, Grant& grant) {
  RankSetup setup = parse_wrapper_words(program_of(outer, identity.rank));
  setup.launcher = outer.launcher;
  setup.watch = outer.watch;
  setup.leaves_ucx = setup.leaves_ucx || outer.leaves_ucx;
  // Starters count local ranks in their own ways, where a host comes up more than once.
  identity.local_rank = (identity.rank - setup.first_rank) % std::max(1, setup.placement.ranks);
  identity.local_size = setup.claims.empty() ? setup.placement.ranks : 0;
  for (int i = 0; i < size_of(setup.claims); ++i) {
    const int ranks = parse_claim(setup.claims[i]).ranks;
    identity.local_rank += i + 1 < setup.part ? ranks : 0;
    identity.local_size += ranks;
  }
  EnvironmentChanges changes{{{"LAUNCH_PART", std::to_string(setup.part - 1)}}};
  const std::string prefix = part_prefix(setup.part);
  for (const auto& [name, value] : grant.environment) {
    if (name.starts_with(prefix)) changes.set[name.substr(prefix.size())] = value;
    if (name.starts_with("LAUNCH_PART") && decimal(name.substr(11, 1))) changes.unset.push_back(name);
  }
  for (const auto& [name, value] : changes.set) {
    setup.container_variables.push_back(name);
  }
  changes.apply_to(grant.environment);
  sys::change_environment(changes);
  return setup;
}

/// How many ranks the table is for: those of the resource set, of the part, or of the node.
int ranks_in_table(const RankSetup& setup, const RankIdentity& identity) {
  if (setup.set_size > 0) return setup.set_size;
  if (setup.part > 0) return setup.placement.ranks;
  return std::max(setup.placement.ranks, identity.local_size);
}

int row_in_table(const RankSetup& setup, const RankIdentity& identity, int ranks) {
  if (setup.part > 0) return (identity.rank - setup.first_rank) % std::max(1, ranks);
  if (setup.set_size > 0) return identity.local_rank % std::max(1, ranks);
  return identity.local_rank;
}

/// Works out the sizes that the starter did not tell. A full node has `ranks`.
void fill_in_sizes(RankIdentity& identity, const RankSetup& setup, int ranks) {
  if (identity.size == 0) identity.size = setup.size;
  if (identity.local_size != 0 || setup.set_size != 0) return;
  if (setup.size % ranks == 0) {
    identity.local_size = ranks;
  } else {
    const int first_on_node = identity.rank - identity.local_rank;
    identity.local_size = std::min(ranks, setup.size - first_on_node);
  }
}

/// Whether each column that is in use has a row for each of `ranks`.
bool has_rows_for(const BindingTable& table, int ranks) {
  const auto has_rows = [&](const auto& column) { return column.empty() || size_of(column) == ranks; };
  return has_rows(table.cpus) && has_rows(table.numa) && has_rows(table.gpus) && has_rows(table.nics);
}

/// Whether the table in `setup` was planned for `ranks` on a node like the granted part of this one.
bool table_holds_here(const RankSetup& setup, const Grant& grant, int ranks) {
  const IdSet usable = grant.cpus - setup.reserved_cpus;
  if (setup.fingerprint.empty() || usable.empty()) return false;
  if (!has_rows_for(setup.table, ranks)) return false;
  const bool wants_gpus = setup.placement.gpus_per_rank != 0;
  const Node seen = granted_part(glance_at_node(usable, wants_gpus), grant, setup);
  const bool same_vendor = seen.gpus.empty() || seen.gpus.front().vendor == setup.gpu_vendor;
  if (same_vendor && fingerprint_of(seen) == setup.fingerprint) return true;
  if (setup.debug) say(fmt::format("this node is {}, not {}; planning anew", fingerprint_of(seen), setup.fingerprint));
  return false;
}

/// How many of the table's `ranks` run on this node.
int ranks_present(const RankSetup& setup, const RankIdentity& identity, int ranks, int row) {
  const bool table_is_for_node = setup.set_size == 0 && setup.part == 0;
  if (table_is_for_node && identity.local_size > row) return std::min(ranks, identity.local_size);
  return ranks;
}

/// Leaves a table that holds on this node in `setup`, and returns the rank's row in it.
int settle_table(RankSetup& setup, RankIdentity& identity, const Grant& grant, Words& warnings,
                 std::optional<Plan>& new_plan) {
  const int ranks = ranks_in_table(setup, identity);
  const int row = row_in_table(setup, identity, ranks);
  if (row >= ranks) {
    throw Error(fmt::format("this is local rank {}, but the plan has {} on a node", row, count_of(ranks, "rank")),
                "change the number of ranks in SPEC, and not with --starter-arg", exit_status::failed);
  }
  fill_in_sizes(identity, setup, ranks);
  if (setup.unbound || setup.observes) return row;

  const bool sees_whole_node = setup.share_cores > 0 && grant.cpus.size() >= sys::online_cpus();
  if (!sees_whole_node && table_holds_here(setup, grant, ranks)) return row;

  // A last node that is not full may have been granted only what its own ranks need.
  const int present = ranks_present(setup, identity, ranks, row);
  setup.planned_cores = setup.planned_cores * present / ranks;
  setup.planned_gpus = setup.planned_gpus * present / ranks;
  try {
    const Node granted = setup.claims.empty() ? granted_part(probe_node(), grant, setup) : own_piece(setup, grant);
    Plan& plan = new_plan.emplace(settle(granted, setup, present));
    if (sees_whole_node) release_cores(plan, granted, setup);
    setup.table = table_of(plan);
    setup.threads = plan.threads;
    if (!plan.node.gpus.empty()) setup.gpu_vendor = plan.node.gpus.front().vendor;
    warnings = plan.notes;
  } catch (const Error& error) {
    throw Error(fmt::format("granted CPUs {}: {}", grant.cpus.to_string(), error.what()), error.way_out(),
                exit_status::failed);
  }
  return row;
}

/// The same for a step that has only some of its node's slots. Leaves just its own rows in the table.
int settle_slots(RankSetup& setup, RankIdentity& identity, const Grant& grant, Words& warnings,
                 std::optional<Plan>& new_plan) {
  const int width = std::min(setup.size, setup.slots - setup.first_slot);
  if (identity.size == 0) identity.size = setup.size;
  if (identity.local_size == 0)
    identity.local_size = std::min(width, setup.size - (identity.rank - identity.local_rank));
  RankIdentity slot{identity.rank, setup.first_slot + identity.local_rank, identity.size, setup.slots};
  settle_table(setup, slot, grant, warnings, new_plan);
  const auto keep_own = [&](auto& column) {
    if (size_of(column) < setup.first_slot + identity.local_size) return;
    column.erase(column.begin(), column.begin() + setup.first_slot);
    column.resize(identity.local_size);
  };
  keep_own(setup.table.cpus);
  keep_own(setup.table.numa);
  keep_own(setup.table.gpus);
  keep_own(setup.table.nics);
  setup.table.spare_gpus.clear();
  if (setup.size < setup.slots) setup.placement.ranks = setup.size;
  return identity.local_rank;
}

std::string intent_of(const Binding& binding, const RankSetup& setup, const Grant& grant, bool memory_bound) {
  const auto variable = [&](const Words& names) -> std::string {
    for (const auto& name : names) {
      if (binding.env.set.contains(name)) return name + "=" + value_of(binding.env.set, name);
    }
    return "-";
  };
  const sys::MemoryPolicy policy{setup.strict_memory ? "bind" : "prefer", binding.numa};
  // The default policy is as good where the kernel is too old to prefer several nodes, or there is only one.
  const bool needs_policy = memory_bound || (binding.numa.size() == 1 && grant.memory_nodes.size() > 1);
  return join({(binding.cpus.empty() ? grant.cpus : binding.cpus).to_string(),
               (needs_policy ? policy : sys::memory_policy()).to_string(), variable(gpu_mask_variables()),
               variable({"UCX_NET_DEVICES", "GASNET_IBV_PORTS", "GASNET_OFI_DEVICE"})},
              "\n");
}

Allotment allotment_of(const RankSetup& setup, int row, const Binding& binding, const Grant& grant) {
  const BindingTable& table = setup.table;
  Allotment allotment{
      .step_ranks = setup.size, .numa = binding.numa, .vendor = setup.gpu_vendor.value_or(GpuVendor::nvidia)};
  if (setup.unbound || setup.size == 0) {
    allotment.node_gpus = inherited_gpu_names(allotment.vendor, grant.environment).value_or(Words{});
    allotment.gpus = size_of(allotment.node_gpus);
  } else {
    IdSet cpus;
    for (const auto& own : table.cpus) cpus.insert(own);
    allotment.cores = setup.threads;
    allotment.node_cpus = cpus.size();
    allotment.gpus = table.gpus.empty() ? 0 : size_of(table.gpus[row]);
    for (const auto& own : table.gpus) {
      std::copy_if(own.begin(), own.end(), std::back_inserter(allotment.node_gpus),
                   [&](const auto& name) { return !contains(allotment.node_gpus, name); });
    }
  }
  if (row != 0) allotment.node_gpus.clear();
  return allotment;
}

/// Whose GPUs the rank may use on this node; nothing where it has none.
std::optional<GpuVendor> vendor_in_use(const RankSetup& setup, const Grant& grant) {
  const bool has_settled_table = setup.size > 0 && !setup.unbound;
  if (has_settled_table) {
    return setup.table.gpus.empty() ? std::nullopt : setup.gpu_vendor;
  }
  const Node node = granted_part(glance_at_node(grant.cpus, true), grant, setup);
  if (node.gpus.empty()) {
    return std::nullopt;
  }
  return node.gpus.front().vendor;
}

/// Completes the engine's part of `program`.
void enter_container(const RankSetup& setup, const Grant& grant, Binding& binding, Words& program) {
  const ContainerRank rank{.engine = setup.engine,
                           .inherited = grant.environment,
                           .variables = setup.container_variables,
                           .gpus = vendor_in_use(setup, grant),
                           .joins_mpi_world = setup.watch.one_world};
  hand_over(rank, binding, program);
}

/// The program of a rank that is only watched, and not bound.
Words unbound_program(const RankSetup& setup, const RankIdentity& identity) {
  Words program = program_of(setup, identity.rank);
  if (setup.engine != Engine::none) {
    Binding binding;
    enter_container(setup, current_grant(), binding, program);
    sys::change_environment(binding.env);
  }
  return program;
}

/// Gives this process the rank's binding and variables, for the program to inherit, and returns that program.
Words bind_self(RankSetup setup, RankIdentity identity, const Grant& grant, Allotment& allotment) {
  Words warnings;
  int row = identity.local_rank;
  std::optional<Plan> new_plan;
  if (setup.size == 0) {
    check_hand_table(setup, identity, grant);
  } else {
    row = (setup.slots > 0 ? settle_slots : settle_table)(setup, identity, grant, warnings, new_plan);
    if (!setup.table.nics.empty()) setup.leaves_ucx = setup.leaves_ucx || node_configures_ucx();
  }
  // A step need not start on its allocation's first node, so only the starter can tell which that is.
  const Starter* starter = setup.runtime.empty() ? nullptr : find_starter(setup.launcher);
  const std::string hosts = starter == nullptr ? "" : value_of(grant.environment, starter->traits.hosts_variable);
  if (!hosts.empty()) identity.first_host = parse_host_list(hosts).front().name;
  // What is observed must not be taken for the user's own wish.
  Binding binding = binding_for(setup, identity, row, setup.observes ? Environment{} : grant.environment);
  append(warnings, binding.warnings);
  for (const auto& warning : row == 0 ? warnings : Words{}) say_once(setup, "warning", warning);

  if (setup.observes) {
    Binding told;
    set_rank_variables(told, identity, setup, grant.environment);
    told.env.set[intent_variable] = intent_of(binding, setup, grant, !binding.numa.empty());
    sys::change_environment(told.env);
    return program_of(setup, identity.rank);
  }
  if (!setup.watch.reports.empty()) allotment = allotment_of(setup, row, binding, grant);
  if (!binding.cpus.empty()) sys::bind_cpus(binding.cpus);
  const bool memory_bound =
      !binding.numa.empty() && sys::bind_memory(binding.numa, setup.strict_memory || setup.size == 0);
  if (setup.report) binding.env.set[intent_variable] = intent_of(binding, setup, grant, memory_bound);
  Words program = with_rank(setup.size == 0 ? setup.program : program_of(setup, identity.rank),
                            std::to_string(identity.rank), setup.rank_token);
  if (const Runtime* runtime = new_plan && !setup.sizing.empty() ? find_runtime(setup.sizing[0]) : nullptr)
    program = runtime->resize(std::move(program), *new_plan, setup.sizing);
  if (setup.engine != Engine::none) enter_container(setup, grant, binding, program);
  if (setup.debug) {
    say(fmt::format("rank {} on {}: CPUs {}, memory {}: {}", identity.rank, sys::host_name(),
                    sys::allowed_cpus().to_string(), sys::memory_policy().to_string(),
                    shell_text({program, binding.env})));
  }
  sys::change_environment(binding.env);
  return program;
}

/// Watches the program that `prepare` returns. A failure to start it counts as the rank's.
int under_watch(const RankSetup& setup, const RankIdentity& identity, const Environment& environment,
                const std::function<Words(Allotment&)>& prepare) {
  Watcher watcher(setup, identity, environment);
  try {
    watcher.check_node();
    Allotment allotment;
    const Words program = prepare(allotment);
    return watcher.end_as(watcher.run(program, std::move(allotment)));
  } catch (const Error& error) {
    const std::string message = fmt::format("{}; {}", error.what(), error.way_out());
    // Each task has an output of its own, and its user may read only that one.
    const bool is_task = !setup.rank_token.empty();
    if (is_task) {
      say("error: " + message);
    } else {
      say_once(setup, "error", message);
    }
    return watcher.end_as(error);
  }
}

}  // namespace

int run_rank(const RankSetup& given) {
  Grant grant = current_grant();
  RankIdentity identity = find_rank(given.launcher, grant.environment);
  const RankSetup setup = given.together ? enter_part(given, identity, grant) : given;
  if (Allotment unused; setup.watch.reports.empty()) sys::exec({bind_self(setup, identity, grant, unused)});
  return under_watch(setup, identity, grant.environment,
                     [&](Allotment& allotment) { return bind_self(setup, identity, grant, allotment); });
}

int run_watched(const RankSetup& setup) {
  const Environment environment = sys::current_environment();
  const RankIdentity identity = find_rank(setup.launcher, environment);
  return under_watch(setup, identity, environment,
                     [&](Allotment& /*unused*/) { return unbound_program(setup, identity); });
}

}  // namespace launch
