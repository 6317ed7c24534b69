#include "adapters/runtime/rank_environment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace launch {
namespace {

void set_unless_inherited(Binding& binding, const Environment& inherited, const std::string& name,
                          const std::string& value) {
  const std::string own = value_of(inherited, name);
  binding.env.set[name] = own.empty() ? value : own;
}

/// Each rank's first Slingshot NIC in the form of MPICH_OFI_NIC_MAPPING, "NIC:LOCAL_RANKS;...". Nothing where Cray
/// MPICH cannot be told, or need not be.
std::optional<std::string> cray_nic_mapping(const RankSetup& setup) {
  const std::vector<Words>& nics = setup.table.nics;
  // The mapping has to name every rank of the node, and such a table has only some.
  const bool has_other_tables = !setup.claims.empty() || setup.set_size > 0;
  if (setup.unbound || has_other_tables || nics.empty()) {
    return std::nullopt;
  }
  // BLOCK gives a node's only rank the first NIC.
  if (nics.size() == 1 && contains(nics.front(), "cxi0")) {
    return std::nullopt;
  }
  constexpr std::string_view prefix = "cxi";
  std::map<std::int64_t, IdSet> ranks_by_nic;
  for (int rank = 0; rank < size_of(nics); ++rank) {
    if (nics[rank].empty() || !nics[rank].front().starts_with(prefix)) {
      return std::nullopt;
    }
    ranks_by_nic[decimal(nics[rank].front().substr(prefix.size())).value_or(0)].insert(rank);
  }
  Words groups;
  for (const auto& [nic, ranks] : ranks_by_nic) {
    groups.push_back(fmt::format("{}:{}", nic, ranks.to_string()));
  }
  return join(groups, ";");
}

/// Whether the user has changed which NICs Cray MPICH counts, or has a mapping of their own.
bool has_own_cray_nics(const Environment& inherited) {
  return inherited.contains("MPICH_OFI_NIC_MAPPING") || inherited.contains("MPICH_OFI_NUM_NICS") ||
         inherited.contains("FI_CXI_DEVICE_NAME");
}

}  // namespace

void set_rank_variables(Binding& binding, const RankIdentity& identity, const RankSetup& setup,
                        const Environment& inherited) {
  auto& set = binding.env.set;
  set["LAUNCH_RANK"] = std::to_string(identity.rank);
  set["LAUNCH_LOCAL_RANK"] = std::to_string(identity.local_rank);
  if (identity.size > 0) set["LAUNCH_SIZE"] = std::to_string(identity.size);
  if (identity.local_size > 0) set["LAUNCH_LOCAL_SIZE"] = std::to_string(identity.local_size);
  if (setup.size == 0) {
    set["LEGATE_GLOBAL_RANK"] = set["LAUNCH_RANK"];
    set["LEGATE_LOCAL_RANK"] = set["LAUNCH_LOCAL_RANK"];
  }
  if (!setup.preload.empty()) {
    Words libraries = setup.preload;
    if (const std::string before = value_of(inherited, "LD_PRELOAD"); !before.empty()) libraries.push_back(before);
    set["LD_PRELOAD"] = join(libraries, ":");
  }
}

void set_thread_variables(Binding& binding, int planned, const RankSetup& setup, const Environment& inherited) {
  const int per_core = std::max(1, setup.placement.threads_per_core);
  const int threads = setup.single_thread ? 1 : std::max(1, planned - setup.reserved_cores * per_core);
  const std::string given = value_of(inherited, "OMP_NUM_THREADS");
  binding.env.set["OMP_NUM_THREADS"] = given;
  // The second variable shows a launch inside this one that the first is not the user's.
  if (given.empty() || given == value_of(inherited, "LAUNCH_THREADS")) {
    binding.env.set["OMP_NUM_THREADS"] = binding.env.set["LAUNCH_THREADS"] = std::to_string(threads);
  }
  const auto asked = decimal(split_once(binding.env.set["OMP_NUM_THREADS"], ',').first);
  if (!binding.cpus.empty() && asked > binding.cpus.size()) {
    binding.warnings.push_back(fmt::format("OMP_NUM_THREADS is {}, but each rank has {}; unset it to get {}", *asked,
                                           count_of(binding.cpus.size(), "CPU"), threads));
  }
  // Opt-in, since with these set libgomp confines a Python process to one core as it loads.
  if (setup.pin_threads) {
    set_unless_inherited(binding, inherited, "OMP_PLACES", per_core > 1 ? "threads" : "cores");
    set_unless_inherited(binding, inherited, "OMP_PROC_BIND", "close");
  }
}

void set_nic_variables(Binding& binding, int row, const RankSetup& setup, const Environment& inherited) {
  const Words& own = setup.table.nics[row];
  if (own.empty()) return;
  // A table given by hand is the user's word, and a later one than the environment.
  const bool by_hand = setup.size == 0;
  const auto set = [&](const std::string& name, const std::string& value) {
    binding.env.set[name] = value;
    if (!by_hand) set_unless_inherited(binding, inherited, name, value);
  };
  if (own.front().starts_with("cxi")) {
    // It hides the other NICs from every library, and NCCL then takes each rank's for the same one.
    if (by_hand) set("FI_CXI_DEVICE_NAME", join(own, ","));
    set("GASNET_OFI_DEVICE", own.front());
    if (binding.numa.size() > 1) set("MPICH_OFI_NIC_POLICY", "BLOCK");
    return;
  }
  Words ports;
  for (const auto& nic : own) ports.push_back(contains(nic, ":") ? nic : nic + ":1");
  if (!setup.leaves_ucx) set("UCX_NET_DEVICES", join(ports, ","));
  set("GASNET_IBV_PORTS", join(own, "+"));
  set("GASNET_NUM_QPS", std::to_string(own.size()));
  // NCCL follows the PCIe tree by itself, so we know no better.
  if (!by_hand) return;
  // It wants the same list on every rank of a node. "=" asks for exact names.
  Words all;
  for (const auto& group : setup.table.nics) {
    std::copy_if(group.begin(), group.end(), std::back_inserter(all),
                 [&](const auto& nic) { return !contains(all, nic); });
  }
  set("NCCL_IB_HCA", "=" + join(all, ","));
}

void set_cray_nic_policy(Binding& binding, const RankSetup& setup, const Environment& inherited) {
  const std::vector<IdSet>& domains = setup.table.numa;
  const bool spans_domains =
      setup.unbound || std::any_of(domains.begin(), domains.end(), [](const IdSet& own) { return own.size() > 1; });
  const std::string policy = upper_case(value_of(inherited, "MPICH_OFI_NIC_POLICY"));
  const bool would_abort = policy == "NUMA" && spans_domains;
  if (!policy.empty() && !would_abort) {
    return;
  }
  const std::optional<std::string> mapping = cray_nic_mapping(setup);
  if (mapping && !has_own_cray_nics(inherited)) {
    binding.env.set["MPICH_OFI_NIC_POLICY"] = "USER";
    binding.env.set["MPICH_OFI_NIC_MAPPING"] = *mapping;
  } else if (would_abort) {
    binding.env.set["MPICH_OFI_NIC_POLICY"] = "BLOCK";
  }
}

Words with_rank(Words program, const std::string& rank, const std::string& only_token) {
  const Words tokens = only_token.empty() ? Words{"%%RANK%%", "%%LEGATE_GLOBAL_RANK%%"} : Words{only_token};
  for (auto& word : program) {
    for (const auto& token : tokens) word = replace_all(word, token, rank);
  }
  return program;
}

}  // namespace launch
