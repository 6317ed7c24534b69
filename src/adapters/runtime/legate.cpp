#include "adapters/runtime/legate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "adapters/runtime/runtime.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr int default_reserve = 4;
constexpr std::int64_t openmp_sysmem_mb = 256;
constexpr std::int64_t cuda_sysmem_mb = 4000;

/// The cores to hold back for Legate's own threads: the reserve and `overhead`, but no more than `most`.
int cores_to_reserve(const JobRequest& request, int cores, int overhead, int most, Words& notes) {
  const int wanted = request.shape.reserved_cores.value_or(default_reserve) + overhead;
  if (wanted <= most) return wanted;
  if (request.shape.reserved_cores) {
    throw Error(fmt::format("{}: each rank has {}, too few to reserve {} beside the {} that Legate needs",
                            request.origin_of("reserved-cores"), count_of(cores, "core"), *request.shape.reserved_cores,
                            overhead + cores - most),
                most >= overhead ? fmt::format("reserve at most {}, or run fewer ranks per node", most - overhead)
                                 : "leave it unset, so that the reserve shrinks to fit, or run fewer ranks per node");
  }
  notes.push_back(
      fmt::format("each rank has {}, so Legate's reserve is {} instead of {}; fewer ranks per node would restore it",
                  count_of(cores, "core"), most, wanted));
  return most;
}

/// Realm takes --numamem from every domain that a rank may use, so a domain must have that for each of its ranks.
std::int64_t numamem_that_fits(const Plan& plan, std::int64_t wanted_mb, int divisor) {
  std::map<int, int> users;
  for (const auto& rank : plan.ranks) {
    for (const int id : rank.numa) ++users[id];
  }
  for (const auto& domain : plan.node.domains) {
    if (users[domain.id] > 0) wanted_mb = std::min(wanted_mb, domain.memory_mib / divisor / users[domain.id]);
  }
  return wanted_mb;
}

/// Nothing where the GPUs' memory is unknown, and Legate has to measure it.
std::optional<std::int64_t> framebuffer_mb(const Plan& plan, bool measured) {
  std::map<std::string, int> users;
  for (const auto& rank : plan.ranks) {
    for (const auto& gpu : rank.gpus) ++users[gpu.id];
  }
  std::optional<std::int64_t> least;
  for (const auto& gpu : plan.node.gpus) {
    if (users[gpu.id] == 0) continue;
    if (gpu.memory_mib == 0) return std::nullopt;
    const std::int64_t headroom = std::min(std::max<std::int64_t>(2000, gpu.memory_mib / 20), gpu.memory_mib / 2);
    const std::int64_t share = (gpu.memory_mib - (measured ? headroom : 0)) / users[gpu.id];
    least = std::min(least.value_or(share), share);
  }
  return least;
}

/// The user's flags come last and win, but cannot change what the job was given.
void check_users_flags(const JobRequest& request, int gpus, Words& notes) {
  Words all = request.around.legate_args;
  for (const auto& [value, group] : request.runs) {
    append(all, group);
    const auto asked = gpus_in_legate_flags(group);
    if (asked > gpus && !gpus_in_legate_flags(request.around.legate_args)) {
      throw Error(fmt::format("{}: Legate is told --gpus {}, but each rank has {}", request.origin_of("extra-args"),
                              *asked, gpus),
                  "ask for fewer, or for a SPEC that gives each rank that many");
    }
  }
  for (const auto& word : all) {
    if (!contains(Words{"--nodes", "--ranks-per-node", "--launcher"}, split_once(word, '=').first)) continue;
    notes.push_back(fmt::format("Legate's {} changes neither the allocation nor the binding, which follow SPEC", word));
  }
}

/// Legate's driver is told only a number of nodes and of ranks on each, and stops where the starter's numbers differ.
void refuse_uneven_ranks(const JobRequest& request, const Resources& resources) {
  if (resources.fills_nodes()) {
    return;
  }
  std::string origin = "SPEC " + request.spec.text;
  if (request.shape.total_ranks > 0 && request.spec.count == 0) {
    origin = request.origin_of("total-ranks");
  }
  throw Error(fmt::format("{}: {} on {} are not equally many on each, which Legate needs", origin,
                          count_of(resources.total_ranks, "rank"), count_of(resources.nodes, "node")),
              fmt::format("give NODES:RANKS alone, as in {}:{}", resources.nodes, resources.ranks_per_node));
}

/// Whether every rank's budget fits in its own domains, were each to use them alike.
bool budgets_fit_domains(const Plan& plan) {
  std::map<int, std::int64_t> demand;
  for (const auto& rank : plan.ranks) {
    for (const int id : rank.numa) demand[id] += rank.memory_mib / rank.numa.size();
  }
  return std::all_of(plan.node.domains.begin(), plan.node.domains.end(),
                     [&](const Domain& domain) { return demand[domain.id] <= domain.memory_mib; });
}

}  // namespace

LegateBuild parse_legate_info(std::string_view text) {
  LegateBuild build;
  for (const auto& line : split(text, '\n')) {
    const auto [key, value] = split_once(line, ':');
    const bool on = contains(Words{"true", "on", "1"}, lower_case(trim(value)));
    if (trim(key) == "use_cuda") build.cuda = on;
    if (trim(key) == "use_openmp") build.openmp = on;
  }
  return build;
}

LegateSplit split_for_legate(const JobRequest& request, const Plan& plan, const LegateBuild& build, bool measured) {
  const RankPlan& rank = plan.ranks.front();
  const int gpus = size_of(rank.gpus);
  const int memory_divisor = measured ? 2 : 1;
  const std::int64_t memory_mb = rank.memory_mib / memory_divisor;
  LegateSplit split{.uses_numa_memory = request.shape.openmp.value_or(gpus == 0 && build.openmp)};
  Command flags;
  if (split.uses_numa_memory) {
    std::map<int, int> domain_cores;
    int widest = 1;
    for (const auto& core : plan.node.cores) widest = std::max(widest, ++domain_cores[core.domain]);
    const int groups = std::max(1, rank.cores / widest);
    const int per_group = rank.cores / groups;
    const int reserve = cores_to_reserve(request, rank.cores, 2 + gpus / 2, (per_group - 1) * groups, split.notes);
    flags.add("--cpus", 1);
    flags.add("--sysmem", openmp_sysmem_mb);
    flags.add("--omps", groups);
    flags.add("--ompthreads", per_group - (reserve + groups - 1) / groups);
    flags.add_if_set("--numamem", numamem_that_fits(plan, memory_mb / groups, memory_divisor));
  } else if (gpus > 0) {
    cores_to_reserve(request, rank.cores, 2 + gpus / 2, rank.cores, split.notes);
    flags.add("--cpus", 1);
    flags.add_if_set("--sysmem", std::min(memory_mb, cuda_sysmem_mb));
  } else {
    flags.add("--cpus", rank.cores - cores_to_reserve(request, rank.cores, 1, rank.cores - 1, split.notes));
    flags.add_if_set("--sysmem", memory_mb);
  }
  // Since Legate 24.11, a count that is left out means "take all".
  if (!split.uses_numa_memory) flags.add("--omps", 0);
  flags.add("--gpus", gpus);
  flags.add_if_set("--fbmem", framebuffer_mb(plan, measured).value_or(0));
  split.flags = std::move(flags.argv);
  check_users_flags(request, gpus, split.notes);
  return split;
}

BindingTable legate_table(const Plan& plan, const LegateSplit& split) {
  BindingTable table = table_of(plan);
  // Legate binds memory strictly, so a rank whose budget its own domains cannot hold has to be allowed the others.
  if (!split.uses_numa_memory && table.gpus.empty() && !budgets_fit_domains(plan)) {
    table.numa.assign(table.numa.size(), domains_of(plan.node, cpus_of(plan.node)));
  }
  // It would give their names to UCX and NCCL, which know none of them.
  if (!plan.node.nics.empty() && plan.node.nics.front().fabric == Fabric::slingshot) table.nics.clear();
  return table;
}

Words legate_binding_flags(const BindingTable& table) {
  Command flags;
  flags.add_if_set("--cpu-bind", column_text(table.cpus).value_or(""));
  flags.add_if_set("--mem-bind", column_text(table.numa).value_or(""));
  flags.add_if_set("--gpu-bind", column_text(table.gpus).value_or(""));
  flags.add_if_set("--nic-bind", column_text(table.nics).value_or(""));
  return flags.argv;
}

std::optional<int> gpus_in_legate_flags(const Words& flags) {
  std::optional<int> gpus;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const auto [name, attached] = split_once(flags[i], '=');
    if (name != "--gpus") continue;
    const std::string value = name == flags[i] && i + 1 < flags.size() ? flags[i + 1] : attached;
    gpus = from_origin("--gpus among Legate's flags", [&] { return parse_count(value, 0, limits::ranks_per_node); });
  }
  return gpus;
}

namespace {

class Legate : public Runtime {
 public:
  Legate()
      : Runtime({.name = "legate",
                 .tool = "legate",
                 .old_variables = {"extra-args"},
                 .sizes_itself = true,
                 .changes_binding = true}) {}

  void refuse_own_options(const JobRequest& request, std::string_view chosen) const override {
    if (request.around.legate_args.empty()) return;
    throw Error(fmt::format("{}: {} is for Legate, but the runtime is {}", request.origin_of("legate-arg"),
                            in_quotes(request.around.legate_args[0]), chosen),
                "leave it out, or give --runtime legate");
  }

  std::optional<Command> build_query(const JobRequest& request) const override {
    if (request.shape.gpu && request.shape.openmp) return std::nullopt;
    return Command{{"legate", "--info"}};
  }

  JobRequest::Shape shape(const JobRequest& request, std::string_view build) const override {
    JobRequest::Shape shape = request.shape;
    if (!shape.gpu && !parse_legate_info(build).cuda) shape.gpu = false;
    const std::optional<int> gpus = gpus_in_legate_flags(request.around.legate_args);
    if (!gpus) return shape;
    if (shape.gpus_per_rank && shape.gpus_per_rank != gpus) {
      throw Error(fmt::format("Legate is told --gpus {}, but {} is {}", *gpus, request.origin_of("gpus-per-rank"),
                              *shape.gpus_per_rank),
                  "give only one of them");
    }
    shape.gpus_per_rank = gpus;
    shape.gpu = *gpus > 0;
    return shape;
  }

  void describe_rank(RankSetup& setup, const JobRequest& /*request*/) const override { setup.runtime = traits.name; }

  /// Legate 26.06 learns the job's size only from the variables of Open MPI, MVAPICH and srun, and without one runs
  /// each rank alone. So every rank gets MVAPICH's, which mean nothing to the other MPIs.
  void set_rank_variables(Binding& binding, const RankContext& rank) const override {
    const RankIdentity& identity = rank.identity;
    binding.env.set["MV2_COMM_WORLD_RANK"] = std::to_string(identity.rank);
    binding.env.set["MV2_COMM_WORLD_LOCAL_RANK"] = std::to_string(identity.local_rank);
    binding.env.set["MV2_COMM_WORLD_SIZE"] = std::to_string(identity.size);
    if (identity.local_size > 0) {
      binding.env.set["MV2_COMM_WORLD_LOCAL_SIZE"] = std::to_string(identity.local_size);
    }
  }

  RuntimeSetup prepare(const RuntimeContext& context) const override {
    refuse_uneven_ranks(context.request, context.layout.resources);
    LegateSplit split = split_of(context);
    const JobRequest::Shape& shape = context.request.shape;
    const bool is_guess = context.type.knowledge == Knowledge::guessed;
    const std::string openmp = shape.openmp                              ? (*shape.openmp ? "on" : "off")
                               : parse_legate_info(context.build).openmp ? "auto"
                                                                         : "off";
    const std::string sizing = fmt::format(
        "{}:{}:{}", openmp, shape.reserved_cores ? std::to_string(*shape.reserved_cores) : "",
        context.request.asks.memory_mib > 0 || !is_guess
            ? context.layout.plan.ranks.front().memory_mib * (context.type.measured_memory || is_guess ? 1 : 2)
            : 0);
    return {own_launcher(context), own_table(context, split),
            context.layout.setup.report ? Words{} : Words{"legate", sizing}, split.uses_numa_memory && !is_guess,
            is_guess ? Words{} : split.notes};
  }

  /// `sizing` is OPENMP:RESERVED_CORES:MOST_MEMORY_MIB.
  Words resize(Words program, const Plan& plan, const Words& sizing) const override {
    Words asked = split(sizing.back(), ':');
    asked.resize(3);
    JobRequest request;
    if (asked[0] != "auto") request.shape.openmp = asked[0] == "on";
    if (!asked[1].empty()) request.shape.reserved_cores = parse_count(asked[1], 0, limits::os_id);
    request.origins["reserved-cores"] = {.text = "--reserved-cores"};
    Plan capped = plan;
    RankPlan& rank = capped.ranks.front();
    rank.cores = plan.threads;
    if (const std::int64_t most = decimal(asked[2]).value_or(0); most > 0)
      rank.memory_mib = std::min(rank.memory_mib, most);
    Words flags = split_for_legate(request, capped, {}, true).flags;

    // The sizes stand between these two flags, before any word of the user's.
    const auto count = std::find(program.begin(), program.end(), "--ranks-per-node");
    const auto end = std::find_if(count, program.end(), [](const std::string& word) {
      return word == "--verbose" || word.starts_with("--wrapper=");
    });
    if (end - count < 4) return program;
    // The kernel does not tell an NVIDIA GPU's memory.
    if (end[-2] == "--fbmem" && !contains(flags, "--fbmem") && !rank.gpus.empty())
      flags.insert(flags.end(), end - 2, end);
    program.insert(program.erase(count + 2, end), flags.begin(), flags.end());
    return program;
  }

  void set_variables(JobVariables& variables, const RuntimeContext& context) const override {
    for (const char* name : {"HOST_OUT_DIR", "CMD_OUT_DIR"}) variables.exports[name] = context.run_directory;
    for (const auto& assignment : context.machine.legate_env) variables.defaults.insert(split_once(assignment, '='));
    if (context.layout.setup.gpu_vendor && !own_launcher(context).empty())
      variables.exports["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  }

  Words wrap(const StepWords& step, const RuntimeContext& context) const override {
    const Layout& layout = context.layout;
    const LegateSplit split = split_of(context);
    const std::string launcher = own_launcher(context);
    if (launcher.empty() && context.layout.setup.report) return Runtime::wrap(step, context);
    Command command{.argv = {"legate", "--launcher", launcher.empty() ? "none" : launcher}};
    command.add("--nodes", layout.resources.nodes);
    command.add("--ranks-per-node", layout.resources.ranks_per_node);
    command.append(split.flags);
    command.append(legate_binding_flags(own_table(context, split)));
    // Legate splits each of these two as a shell would.
    if (!step.starter_options.empty()) command.add("--launcher-extra=" + shell_words(step.starter_options));
    if (!step.wrapper.empty()) command.add("--wrapper=" + shell_words(step.wrapper));
    command.append({"--verbose", "--log-to-file", "--logdir", step.log_directory});
    command.append(step.extra_args);
    command.append(step.runtime_args);
    command.append(step.program);
    return command.argv;
  }

 private:
  static LegateSplit split_of(const RuntimeContext& context) {
    // Only the node can tell whether a reserve fits.
    JobRequest request = context.request;
    if (context.type.knowledge == Knowledge::guessed) request.shape.reserved_cores.reset();
    return split_for_legate(request, context.layout.plan, parse_legate_info(context.build),
                            context.type.measured_memory);
  }

  /// Empty where Legate's driver binds nothing.
  static BindingTable own_table(const RuntimeContext& context, const LegateSplit& split) {
    const Layout& layout = context.layout;
    const bool leaves_some = layout.plan.idle_cores > 0 || layout.plan.idle_gpus > 0;
    if (own_launcher(context).empty() || (layout.resources.ranks_per_node == 1 && !leaves_some)) return {};
    BindingTable table = legate_table(layout.plan, split);
    if (layout.site_picks_nics) table.nics.clear();
    return table;
  }

  /// On whole nodes that a profile describes, Legate's driver starts and binds the ranks, with the launcher returned.
  /// It can do nothing else, and then the result is empty.
  static std::string own_launcher(const RuntimeContext& context) {
    const JobRequest& request = context.request;
    const Resources& resources = context.layout.resources;
    const RankSetup& setup = context.layout.setup;
    const std::string& sites = context.machine.legate_launcher;
    std::string launcher = sites.empty() || request.was_asked("starter") ? std::string(context.starter) : sites;
    const bool has_known_nodes = !context.machine.scheduler.empty() && context.type.knowledge == Knowledge::described &&
                                 !setup.fingerprint.empty() && !request.names_hosts();
    const bool fills_them = resources.whole_nodes && setup.placement.part_cores == 0 && resources.fills_nodes();
    const bool needs_our_wrapper = request.shape.oversubscribe || request.around.container.engine != Engine::none ||
                                   setup.placement.interleave || !setup.preload.empty() || request.around.mpi.cyclic ||
                                   setup.gpu_vendor.value_or(GpuVendor::nvidia) != GpuVendor::nvidia;
    const bool is_legates = contains(Words{"srun", "jsrun", "mpirun"}, launcher);
    return has_known_nodes && fills_them && !needs_our_wrapper && is_legates ? launcher : "";
  }
};

}  // namespace

const Runtime& legate_runtime() {
  static const Legate runtime;
  return runtime;
}

}  // namespace launch
