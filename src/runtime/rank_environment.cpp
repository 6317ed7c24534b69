#include "launch/runtime/rank_environment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "launch/base/error.hpp"
#include "launch/base/hosts.hpp"
#include "launch/base/limits.hpp"
#include "launch/base/units.hpp"

namespace launch {
namespace {

struct RankVariables {
  std::string_view launcher, rank, local_rank, size, local_size;
};

/// An MPI's variables come first: under mpirun, Slurm's belong to its daemon.
constexpr std::array<RankVariables, 8> rank_variables = {{
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"mpirun", "PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"mpirun", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_SIZE"},
    {"pals", "PALS_RANKID", "PALS_LOCAL_RANKID", "", "PALS_LOCAL_SIZE"},
    {"flux", "FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID", "FLUX_JOB_SIZE", ""},
    {"srun", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS", ""},
    {"fork", "LAUNCH_RANK", "LAUNCH_LOCAL_RANK", "LAUNCH_SIZE", "LAUNCH_LOCAL_SIZE"},
}};

bool serves(const RankVariables& variables, const std::string& launcher) {
  // jsrun sets Open MPI's names as well as its own.
  return launcher == "auto" || launcher == variables.launcher ||
         (launcher == "jsrun" && variables.rank.starts_with("OMPI"));
}

int slurm_local_size(const Environment& environment) {
  const auto node = decimal(value_of(environment, "SLURM_NODEID"));
  const std::string list = value_of(environment, "SLURM_STEP_TASKS_PER_NODE");
  if (!node || list.empty()) return 0;
  const auto counts = from_origin("SLURM_STEP_TASKS_PER_NODE", [&] { return parse_repeat_counts(list); });
  return *node < size_of(counts) ? counts[*node] : 0;
}

void set_unless_inherited(Binding& binding, const Environment& inherited, const std::string& name,
                          const std::string& value) {
  const std::string own = value_of(inherited, name);
  binding.env.set[name] = own.empty() ? value : own;
}

}  // namespace

const Words& launcher_names() {
  static const Words names = {"auto", "local", "fork", "mpirun", "srun", "jsrun", "pals", "flux"};
  return names;
}

RankIdentity find_rank(const std::string& launcher, const Environment& environment) {
  if (launcher == "local") return {0, 0, 1, 1};
  const auto number = [&](std::string_view name, int most) {
    const std::string text = value_of(environment, name);
    return text.empty() ? 0 : from_origin(std::string(name), [&] { return parse_count(text, 0, most); });
  };
  Words looked_for;
  for (const auto& names : rank_variables) {
    if (!serves(names, launcher)) continue;
    looked_for.emplace_back(names.local_rank);
    const bool has_rank = !value_of(environment, names.rank).empty();
    const bool has_local_rank = !value_of(environment, names.local_rank).empty();
    // srun's PMI plugin and Flux set PMI_RANK too, so that alone does not mean Hydra.
    if (!has_local_rank && (!has_rank || names.rank == "PMI_RANK")) continue;
    if (has_rank != has_local_rank) {
      throw Error(fmt::format("{} is set but {} is not, so the rank is unknown",
                              has_rank ? names.rank : names.local_rank, has_rank ? names.local_rank : names.rank),
                  "name the launcher that starts the ranks with --launcher");
    }
    return {
        number(names.rank, limits::total_ranks), number(names.local_rank, limits::total_ranks),
        number(names.size, limits::total_ranks),
        names.launcher == "srun" ? slurm_local_size(environment) : number(names.local_size, limits::ranks_per_node)};
  }
  throw Error(
      fmt::format("the rank is unknown: with --launcher {}, none of {} is set", launcher, join(looked_for, ", ")),
      "start this through mpirun, srun or the like; for a single process, give --launcher local");
}

void set_rank_variables(Binding& binding, const RankIdentity& identity, const RankSetup& setup,
                        const Environment& inherited) {
  auto& set = binding.env.set;
  const auto set_all = [&](const std::string& prefix, const std::string& size_name) {
    set[prefix + "RANK"] = std::to_string(identity.rank);
    set[prefix + "LOCAL_RANK"] = std::to_string(identity.local_rank);
    if (identity.size > 0) set[prefix + size_name] = std::to_string(identity.size);
    if (identity.local_size > 0) set[prefix + "LOCAL_" + size_name] = std::to_string(identity.local_size);
  };
  set_all("LAUNCH_", "SIZE");
  if (setup.size == 0) {
    set["LEGATE_GLOBAL_RANK"] = set["LAUNCH_RANK"];
    set["LEGATE_LOCAL_RANK"] = set["LAUNCH_LOCAL_RANK"];
  }
  if (setup.torch) {
    set_all("", "WORLD_SIZE");
    const int per_node = std::max(1, setup.placement.ranks);
    const int nodes = std::max(1, (identity.size + per_node - 1) / per_node);
    set["GROUP_RANK"] = std::to_string(setup.cyclic ? identity.rank % nodes : identity.rank / per_node);
    set["GROUP_WORLD_SIZE"] = std::to_string(nodes);
    // A step need not start on its allocation's first node, so the job script could not tell.
    const std::string step_nodes = value_of(inherited, "SLURM_STEP_NODELIST");
    if (setup.launcher == "srun" && !step_nodes.empty()) {
      set_unless_inherited(binding, inherited, "MASTER_ADDR", parse_host_list(step_nodes).front().name);
    }
  }
  if (!setup.preload.empty()) {
    Words libraries = setup.preload;
    if (const std::string before = value_of(inherited, "LD_PRELOAD"); !before.empty()) libraries.push_back(before);
    set["LD_PRELOAD"] = join(libraries, ":");
  }
}

void set_thread_variables(Binding& binding, int cores, const RankSetup& setup, const Environment& inherited) {
  const int threads = setup.single_thread ? 1 : std::max(1, cores - setup.reserved_cores);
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
    set_unless_inherited(binding, inherited, "OMP_PLACES", "cores");
    set_unless_inherited(binding, inherited, "OMP_PROC_BIND", "close");
  }
}

void set_nic_variables(Binding& binding, const Words& own, const std::vector<Words>& table,
                       const Environment& inherited) {
  if (own.empty()) return;
  const auto set = [&](const std::string& name, const std::string& value) {
    set_unless_inherited(binding, inherited, name, value);
  };
  if (own.front().starts_with("cxi")) {
    set("FI_CXI_DEVICE_NAME", join(own, ","));
    set("GASNET_OFI_DEVICE", own.front());
    // Cray MPICH's NUMA policy, the default on Frontier, aborts a rank that spans domains.
    if (binding.numa.size() > 1) set("MPICH_OFI_NIC_POLICY", "BLOCK");
    return;
  }
  Words ports;
  for (const auto& nic : own) ports.push_back(contains(nic, ":") ? nic : nic + ":1");
  set("UCX_NET_DEVICES", join(ports, ","));
  set("GASNET_IBV_PORTS", join(own, "+"));
  set("GASNET_NUM_QPS", std::to_string(own.size()));
  // NCCL chooses for itself, and wants the same list on every rank of a node. "=" asks for exact names.
  Words all;
  for (const auto& group : table) {
    std::copy_if(group.begin(), group.end(), std::back_inserter(all),
                 [&](const auto& nic) { return !contains(all, nic); });
  }
  set("NCCL_IB_HCA", "=" + join(all, ","));
}

Words with_rank(Words program, const RankIdentity& identity) {
  for (auto& word : program) {
    for (const char* token : {"%%RANK%%", "%%LEGATE_GLOBAL_RANK%%"})
      word = replace_all(word, token, std::to_string(identity.rank));
  }
  return program;
}

}  // namespace launch
