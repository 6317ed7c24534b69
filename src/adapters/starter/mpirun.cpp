#include <fmt/core.h>

#include <algorithm>

#include "adapters/starter/starter.hpp"
#include "base/limits.hpp"
#include "model/job.hpp"

namespace launch {
namespace {

bool fills_hosts(const Start& start) {
  return std::all_of(start.hosts.begin(), start.hosts.end(),
                     [&](const Host& host) { return host.slots == start.resources.ranks_per_node; });
}

bool needs_hostfile(const Start& start) {
  const auto has_options = [](const Host& host) { return !(host.user + host.port + host.interface).empty(); };
  // Intel's mpirun takes no slots in a list.
  return start.hosts_come_later || (!start.blocks.empty() && !start.here) || start.hosts.size() > 64 ||
         std::any_of(start.hosts.begin(), start.hosts.end(), has_options) ||
         (start.mpi.family == MpiFamily::intel && !fills_hosts(start));
}

bool starts_with_any(const std::string& name, const Words& prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](const auto& prefix) { return name.starts_with(prefix); });
}

/// People look for these on the command line. Any other value may be a secret, and every user can read that line.
bool is_mpi_setting(const std::string& name) {
  return starts_with_any(name, {"UCX_", "MXM_", "HCOLL_", "OMPI_", "MPICH_", "MPIR_", "I_MPI_"});
}

bool is_gpu_mask(const std::string& name) {
  return name.ends_with("_VISIBLE_DEVICES") || name == "ZE_AFFINITY_MASK" || name == "GPU_DEVICE_ORDINAL";
}

/// These switch off the part of PMIx that sets Open MPI's variables in each rank.
constexpr const char* pmix_model_variable = "PMIX_MCA_pmdl";
constexpr const char* without_open_mpi_model = "^ompi";

bool lacks_rank_variables(const Environment& environment) {
  return value_of(environment, pmix_model_variable) == without_open_mpi_model &&
         !environment.contains("OMPI_COMM_WORLD_RANK");
}

void add_hosts(Command& command, const Start& start, const char* list_flag, const char* file_flag) {
  if (needs_hostfile(start)) return command.add(file_flag, start.hostfile);
  Words entries;
  for (const auto& host : start.hosts) {
    entries.push_back(start.mpi.family == MpiFamily::intel ? host.name : fmt::format("{}:{}", host.name, host.slots));
  }
  command.add_if_set(list_flag, join(entries, ","));
}

/// The value of Open MPI's --map-by.
std::string open_mpi_mapping(const Start& start) {
  if (!start.blocks.empty()) return "seq";
  if (start.cyclic) return "node";
  const bool hosts_have_slots = !start.hosts.empty() || start.hosts_come_later;
  if (hosts_have_slots && !start.resources.fills_nodes()) return "slot";
  return fmt::format("ppr:{}:node", start.resources.ranks_per_node);
}

void add_mca_parameters(Command& command, const Start& start) {
  auto parameters = start.mca;
  // Told of enough slots, Open MPI does not notice that ranks share cores, and they would spin against each other.
  if (start.resources.overcommit) parameters.emplace_back("mpi_yield_when_idle", "1");
  for (const auto& [name, value] : parameters) {
    if (!contains(start.extra_args, name)) command.append({"--mca", name, value});
  }
}

void add_open_mpi_exports(Command& command, const Start& start) {
  for (const auto& [name, value] : start.exports) {
    command.add("-x", is_mpi_setting(name) ? name + "=" + value : name);
  }
  for (const auto& name : start.inherited_exports) command.add("-x", name);
}

/// The same for Open MPI 4 and 5.
Command open_mpi_command(const Start& start) {
  Command command{.argv = {start.mpi.mpirun}};
  if (start.as_root) command.add("--allow-run-as-root");
  if (start.blocks.empty()) command.add("-n", start.resources.total_ranks);
  // Naming the host keeps mpirun out of any allocation that we are in.
  if (start.here) command.add("-H", fmt::format("localhost:{}", start.resources.total_ranks));
  // --hostfile holds for one program, and the sequential mapper would have no hosts for the next.
  add_hosts(command, start, "-H", start.blocks.empty() ? "--hostfile" : "--default-hostfile");
  if (!contains(start.extra_args, "--map-by") && !start.here) {
    command.add("--map-by", open_mpi_mapping(start));
    // In an allocation it caps the slots at the tasks that were asked for, whatever the CPUs.
    if (!contains(start.extra_args, "--oversubscribe")) command.add("--oversubscribe");
  }
  // Left alone, it binds one or two ranks to a single core each.
  if (!contains(start.extra_args, "--bind-to")) command.add("--bind-to", "none");
  if (start.label) command.add("--tag-output");
  add_mca_parameters(command, start);
  add_open_mpi_exports(command, start);
  command.append(start.extra_args);
  return command;
}

Command hydra_command(const Start& start) {
  Command command{.argv = {start.mpi.mpirun}};
  if (start.blocks.empty()) command.add("-n", start.resources.total_ranks);
  if (start.here && !contains(start.extra_args, "-launcher")) command.append({"-launcher", "fork"});
  const bool is_intels = start.mpi.family == MpiFamily::intel;
  const bool deals_round = !start.here && start.cyclic && fills_hosts(start);
  if (start.here)
    command.add("-hosts", is_intels ? "localhost" : fmt::format("localhost:{}", start.resources.total_ranks));
  const bool file_has_slots = needs_hostfile(start) && !(is_intels && deals_round);
  add_hosts(command, start, "-hosts", is_intels && file_has_slots ? "-machinefile" : "-f");
  // -ppn overrides each host's slots.
  if (deals_round) {
    command.add("-ppn", 1);
  } else if (!file_has_slots && (is_intels || (!start.here && start.hosts.empty()))) {
    command.add("-ppn", start.resources.ranks_per_node);
  }
  if (!is_intels && !contains(start.extra_args, "-bind-to")) command.add("-bind-to", "none");
  if (start.label) command.add("-prepend-rank");
  // Hydra passes the others on by itself.
  for (const auto& [name, value] : start.exports) {
    if (is_mpi_setting(name)) command.append({"-genv", name, value});
  }
  command.append(start.extra_args);
  return command;
}

class Mpirun : public Starter {
 public:
  Mpirun()
      : Starter({.name = "mpirun",
                 .rank_variables = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE",
                                     "OMPI_COMM_WORLD_LOCAL_SIZE"},
                                    {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE", "MPI_LOCALNRANKS", true},
                                    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_SIZE",
                                     "MV2_COMM_WORLD_LOCAL_SIZE"}},
                 .misleading_variables = {"OMPI_COMM_WORLD_*", "MV2_COMM_WORLD_*", "MPI_LOCAL*", "PMIX_SERVER_*",
                                          "PMI_RANK", "PMI_SIZE", "PMI_FD", "PMIX_RANK", "PMIX_NAMESPACE"},
                 .step_variables = {"PMI_*",
                                    "PMIX_ID",
                                    "PMIX_DSTORE_*",
                                    "PMIX_GDS_MODULE",
                                    "PMIX_HOSTNAME",
                                    "PMIX_SECURITY_MODE",
                                    "PMIX_PTL_MODULE",
                                    "PMIX_BFROP_*",
                                    "PMIX_SYSTEM_TMPDIR",
                                    "PMIX_VERSION",
                                    "PRTE_LAUNCHED",
                                    "OMPI_MCA_ess*",
                                    "OMPI_MCA_orte_*",
                                    "OMPI_MCA_pmix",
                                    "OMPI_MCA_plm*",
                                    "OMPI_MCA_rmaps_*",
                                    "OMPI_MCA_schizo",
                                    "OMPI_MCA_initial_wdir",
                                    "OMPI_MCA_num_procs",
                                    "OMPI_UNIVERSE_SIZE",
                                    "OMPI_APP_CTX_NUM_PROCS",
                                    "OMPI_NUM_APP_CTX",
                                    "OMPI_FIRST_RANKS",
                                    "OMPI_FILE_LOCATION",
                                    "OMPI_COMMAND",
                                    "OMPI_ARGV",
                                    "HYDI_CONTROL_FD"},
                 .comes_with_mpi = true,
                 .numbers_programs = true,
                 .takes_nodes = true}) {}

  Words words(const Start& start) const override {
    return (uses_hydra(start.mpi.family) ? hydra_command(start) : open_mpi_command(start)).argv;
  }

  bool move_to_hosts(Words& words, const Start& start) const override {
    if (start.blocks.empty()) set_option(words, "-n", std::to_string(count_slots(start.hosts)));
    for (const char* option : {"--hostfile", "--default-hostfile", "-f", "-machinefile"}) {
      if (set_option(words, option, start.hostfile)) return true;
    }
    const auto list = std::find(words.begin(), words.end(), uses_hydra(start.mpi.family) ? "-hosts" : "-H");
    if (words.end() - list > 1) words.erase(list, list + 2);
    append(words, {uses_hydra(start.mpi.family) ? "-f" : "--hostfile", start.hostfile});
    return true;
  }

  /// Open MPI's -x holds for one program.
  Words repeated(const Words& words) const override {
    Words options;
    for (std::size_t i = 1; i < words.size(); ++i) {
      if (words[i - 1] == "-x") append(options, {"-x", words[i]});
    }
    options.emplace_back("-n");
    return options;
  }

  /// Open MPI 5.0.7 accepts --default-hostfile, and ignores it.
  Environment several_programs_variables(const Words& words) const override {
    const auto option = std::find(words.begin(), words.end(), "--default-hostfile");
    if (words.end() - option < 2) return {};
    return {{"PRTE_MCA_prte_default_hostfile", *std::next(option)}};
  }

  /// Debian's and Ubuntu's builds of Open MPI 5 crash on any line with several programs: its issue 13303.
  std::optional<Command> several_programs_check(MpiFamily mpi, const std::string& path) const override {
    if (mpi != MpiFamily::open_mpi) return std::nullopt;
    return Command{{path, "--allow-run-as-root", "-H", "localhost:2", "--bind-to", "none", "-n", "1", "true", ":", "-n",
                    "1", "true"},
                   {.unset = {"SLURM_*", "PBS_*", "LSB_*", "FLUX_*"}}};
  }

  /// The crash is in the part of PMIx that sets Open MPI's variables in each rank. So that part is switched off, and
  /// we do its work.
  void avoid_crash(StartCommand& start, int ranks, const Environment& environment,
                   EnvironmentChanges& changes) const override {
    changes.set[pmix_model_variable] = without_open_mpi_model;
    changes.set["OMPI_COMM_WORLD_SIZE"] = std::to_string(ranks);
    Environment all = environment;
    changes.apply_to(all);
    Words options = {"-x", pmix_model_variable};
    for (const auto& [name, value] : all) {
      // --mca wins over a variable.
      const bool is_overruled = contains(start.words, replace_all(name, "OMPI_MCA_", ""));
      if (name.starts_with("OMPI_") && !is_overruled) append(options, {"-x", name});
    }
    start.repeated.insert(start.repeated.begin(), options.begin(), options.end());
  }

  /// The wrapper works out the local rank from its part.
  std::optional<RankIdentity> rank_without_variables(const Environment& environment) const override {
    const auto rank = decimal(value_of(environment, "PMIX_RANK"));
    const auto size = decimal(value_of(environment, "OMPI_COMM_WORLD_SIZE"));
    const bool is_valid = rank && size && *rank < *size && *size <= limits::total_ranks;
    if (!is_valid || !lacks_rank_variables(environment)) return std::nullopt;
    return RankIdentity{.rank = static_cast<int>(*rank), .size = static_cast<int>(*size)};
  }

  Environment missing_variables(const RankIdentity& identity, const Environment& environment) const override {
    if (!lacks_rank_variables(environment)) return {};
    return {{"OMPI_COMM_WORLD_RANK", std::to_string(identity.rank)},
            {"OMPI_COMM_WORLD_LOCAL_RANK", std::to_string(identity.local_rank)},
            {"OMPI_COMM_WORLD_NODE_RANK", std::to_string(identity.local_rank)},
            {"OMPI_COMM_WORLD_LOCAL_SIZE", std::to_string(identity.local_size)}};
  }

  bool reads_hostfile(const Start& start) const override { return needs_hostfile(start); }

  std::string hostfile_text(const Start& start) const override {
    std::string text;
    if (!needs_hostfile(start)) return text;
    const bool is_hydras = uses_hydra(start.mpi.family);
    const auto add_option = [&](const char* name, const std::string& value) {
      if (!value.empty()) text += fmt::format(" {}={}", name, value);
    };
    for (const auto& host : start.hosts) {
      // Open MPI's seq takes a line for each rank.
      if (!is_hydras && !start.blocks.empty()) {
        for (int rank = 0; rank < host.slots; ++rank)
          text += (host.user.empty() ? "" : host.user + "@") + host.name + "\n";
        continue;
      }
      text += fmt::format("{}{}{}", host.name, is_hydras ? ":" : " slots=", host.slots);
      add_option(is_hydras ? "user" : "username", host.user);
      add_option(is_hydras ? "ifhn" : "port", is_hydras ? host.interface : host.port);
      text += "\n";
    }
    return text;
  }

  std::optional<Error> objection(const Start& start) const override {
    const bool is_hydras = uses_hydra(start.mpi.family);
    for (const auto& host : start.hosts) {
      if (!start.blocks.empty() && !host.port.empty())
        return Error(fmt::format("{} has port={}, which launch together cannot pass on", host.name, host.port),
                     "put the port in ~/.ssh/config");
      if (is_hydras && !host.port.empty())
        return Error(fmt::format("{} has port={}, which only Open MPI takes", host.name, host.port),
                     "put the port in ~/.ssh/config");
      if (!is_hydras && !host.interface.empty())
        return Error(fmt::format("{} has ifhn={}, which only MPICH takes", host.name, host.interface),
                     "give --mpi mpich, or name the interface with --mca btl_tcp_if_include=NAME");
    }
    return std::nullopt;
  }

  /// Intel's mpirun ignores -bind-to, and in an allocation -ppn too.
  Environment variables(MpiFamily mpi) const override {
    // Where a thread of Open MPI 5.0.7's daemon forks the ranks, it can miss the end of one that exits at once. mpirun
    // then waits for ever.
    if (mpi == MpiFamily::open_mpi)
      return {{"PRTE_MCA_odls_base_max_threads", "0"}, {"PRTE_MCA_odls_base_num_threads", "0"}};
    if (mpi != MpiFamily::intel) return {};
    return {{"I_MPI_PIN", "off"}, {"I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off"}};
  }

  /// Hydra 4.0 has room for 1,000 words in all, and gives up on input once the pipe to the rank is full. Open MPI 5.0.7
  /// then repeats parts of it. On the way to another host, it also drops whatever it reads in blocks of over 4 KiB.
  StarterLimits limits(MpiFamily mpi) const override {
    if (uses_hydra(mpi)) return {.program_words = 200, .input_bytes = 32'768};
    return {.input_bytes = 4096};
  }

  /// Over ssh, Open MPI passes on only the variables that it is told to.
  Words forwarding(const Words& words, const Environment& environment, bool same_gpus) const override {
    static const Words per_host = {"_", "PWD", "SHLVL", "HOSTNAME", "DISPLAY", "TMPDIR", "XDG_RUNTIME_DIR"};
    Words named;
    for (std::size_t i = 1; i < words.size(); ++i) {
      if (words[i - 1] == "-x") named.push_back(split_once(words[i], '=').first);
    }
    Words options;
    for (const auto& [name, value] : environment) {
      const bool stays = contains(per_host, name) || starts_with_any(name, {"SSH_", "OMPI_", "PMIX_", "PRTE_"}) ||
                         (is_gpu_mask(name) && !same_gpus);
      // bash exports a function as BASH_FUNC_NAME%%.
      const bool has_usable_name = is_variable_name(name) || name.starts_with("BASH_FUNC_");
      if (!stays && has_usable_name && !contains(named, name)) append(options, {"-x", name});
    }
    return options;
  }

  /// Hydra passes on every variable, unless it is given a list. A rank then keeps the masks of its host's proxy.
  Words keeping_gpu_masks(MpiFamily mpi, const Words& words, const Environment& environment) const override {
    const auto chooses_variables = [](const std::string& word) {
      return word.ends_with("envlist") || word.ends_with("envnone") || word.ends_with("envall");
    };
    if (!uses_hydra(mpi) || std::any_of(words.begin(), words.end(), chooses_variables)) return {};
    Words passed;
    for (const auto& [name, value] : environment) {
      if (!is_gpu_mask(name)) passed.push_back(name);
    }
    if (passed.size() == environment.size()) return {};
    return {"-genvlist", join(passed, ",")};
  }

  /// For Hydra 4.0.
  std::optional<AbortRequest> abort_request(const Environment& environment) const override {
    if (!environment.contains("MPI_LOCALRANKID")) return std::nullopt;
    return AbortRequest{static_cast<int>(decimal(value_of(environment, "PMI_FD")).value_or(-1)),
                        "cmd=abort exitcode=1\n"};
  }
};

}  // namespace

const Starter& mpirun_starter() {
  static const Mpirun starter;
  return starter;
}

}  // namespace launch
