#include "compose/target.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "compose/domain_count.hpp"
#include "compose/node_choice.hpp"
#include "compose/rank_count.hpp"
#include "plan/gpu_mask.hpp"

namespace launch {
namespace {

void note_runtime(Target& target) {
  const JobRequest& request = target.request;
  const RuntimeTraits& chosen = target.runtime->traits;
  for (const Runtime* other : all_runtimes()) {
    if (other != target.runtime) other->refuse_own_options(request, chosen.name);
  }
  if (!request.around.runtime.empty() || !is_python(request.program)) return;
  target.notes.push_back(
      chosen.tool.empty()
          ? fmt::format("runtime {}: each rank runs python3", chosen.name)
          : fmt::format("runtime {}, since {} is on PATH; --runtime plain uses python3", chosen.name, chosen.tool));
  for (const Runtime* other : all_runtimes()) {
    std::string hint = other->hint(request.program[0], target.site.program.text);
    if (!hint.empty()) target.notes.push_back(std::move(hint));
  }
}

/// Words that other tools would read in another way.
void check_habits(const Target& target) {
  const JobRequest& request = target.request;
  const Words& program = request.program;
  const auto is_mpiruns = [](const std::string& word, const std::string& next) {
    return word == ":" && (next == "-n" || next == "-np");
  };
  const bool has_second_program = std::adjacent_find(program.begin(), program.end(), is_mpiruns) != program.end();
  if (has_second_program && target.runtime->traits.has_ranks) {
    throw Error(fmt::format("the words after : would go to {}, and start no other program", program[0]),
                "write: launch together SPEC PROGRAM... : SPEC PROGRAM...\n  if they are its arguments, put the "
                "command in sh -c");
  }
}

void choose_engine(Target& target) {
  Container& container = target.request.around.container;
  if (container.image.empty()) {
    container.engine = Engine::none;
    return;
  }
  if (container.image.starts_with('-'))
    throw Error(fmt::format("{}: {} is no image", target.request.origin_of("image"), in_quotes(container.image)),
                "name one");
  for (const Engine engine : {Engine::apptainer, Engine::podman_hpc, Engine::shifter, Engine::singularity}) {
    if (container.engine == Engine::none && contains(target.site.installed, name_of(engine))) container.engine = engine;
  }
  if (container.engine != Engine::none) return;
  throw Error(fmt::format("{}: no container engine was found for {}", target.request.origin_of("image"),
                          in_quotes(container.image)),
              "name one with --container: apptainer, singularity, shifter, podman-hpc or pyxis");
}

void take_wishes(Target& target) {
  JobRequest& request = target.request;
  if (target.submits()) {
    target.wishes = target.place.scheduler()->wishes(request, target.machine.rules, target.site.environment);
    request = with_wishes(request, target.wishes, target.machine.rules.queue_is_qos);
    // Our own options win over a variable.
    const bool sizes_gpus =
        request.was_asked("gpus-per-rank") || request.was_asked("gpu-type") || request.shape.gpu == false;
    if (const auto& gpus = target.wishes.gpus; gpus && !gpus->variable.empty() && sizes_gpus) {
      target.overruled_variables.push_back(gpus->variable);
      target.wishes.gpus.reset();
    }
  }
  JobRequest::Asks& asks = request.asks;
  if (asks.memory_mib > 0 && asks.memory_per_cpu_mib > 0) {
    const auto source = [&](const char* setting) { return request.origins[setting].source; };
    if (source("mem") == source("mem-per-cpu"))
      throw Error(
          fmt::format("both {} and {} ask for memory", request.origin_of("mem"), request.origin_of("mem-per-cpu")),
          "give one of them");
    (source("mem") < source("mem-per-cpu") ? asks.memory_mib : asks.memory_per_cpu_mib) = 0;
  }
  const auto& job = target.site.allocation;
  if (job && request.was_typed("cluster") && lower_case(asks.cluster) != job->cluster)
    throw Error(fmt::format("--cluster {}: we are inside job {}, and would run in it", asks.cluster, job->id),
                "submit a job of its own with --new-job");
  if (!target.submits() && request.was_typed("mail"))
    target.notes.emplace_back("--mail has no effect, since nothing is queued");
}

/// Leaves --spares and --exclude in the request only where a scheduler or the driver still has to act on them.
void settle_node_choice(Target& target) {
  JobRequest& request = target.request;
  JobRequest::Where& where = request.where;
  if (target.is_here() && contains(where.excluded, target.site.host_name)) {
    throw Error(fmt::format("{} names {}, the only machine that there is to run on", request.origin_of("exclude"),
                            target.site.host_name),
                "leave it out");
  }
  if (target.is_here() && std::exchange(where.spares, 0) > 0)
    target.notes.push_back(request.origin_of("spares") + " has no effect, since all ranks run on this machine");
  if (!target.runtime->traits.has_ranks && !request.was_typed("spares") && std::exchange(where.spares, 0) > 0)
    target.notes.push_back(request.origin_of("spares") + " has no effect, since launch does not start the ranks");
  if (target.submits()) return;
  const bool is_inside = target.site.allocation && !request.names_hosts();
  const std::vector<Host>& hosts = is_inside ? target.site.allocation->hosts : std::vector<Host>{};
  std::erase_if(where.excluded, [&](const std::string& name) {
    return std::none_of(hosts.begin(), hosts.end(), [&](const Host& host) { return host.name == name; });
  });
}

/// The CPUs that the scheduler counts for a core are those that the job may use.
void limit_threads(Target& target) {
  const int most = target.site.allocation ? target.site.allocation->threads_per_core : target.wishes.threads_per_core;
  if (most > 0) target.type.threads_per_core = std::min(target.type.threads_per_core, most);
}

/// Of the starters that a Slurm site has, only mpirun tells each program its MPI_APPNUM.
void choose_parts_starter(Target& target) {
  const JobRequest& request = target.request;
  if (request.parts.empty()) return;
  if (target.runtime != &plain_runtime())
    throw Error(fmt::format("{}: launch together starts plain programs, and the runtime is {}",
                            request.origin_of("runtime"), target.runtime->traits.name),
                "give --runtime plain");
  const Mpi& mpi = target.site.mpi;
  // Hydra 4 asks srun for a node for each part on each host, and then waits for ever.
  const bool hydra_hangs = target.place.scheduler() != nullptr &&
                           target.place.scheduler()->traits.starts_mpirun_daemons && request.where.same_nodes &&
                           request.spec.nodes > 1 && uses_hydra(mpi.family);
  if (hydra_hangs && target.starter != nullptr && target.starter->traits.comes_with_mpi)
    throw Error(
        request.origin_of("starter") + ": this MPI's mpirun cannot share several of the scheduler's nodes among parts",
        "leave out --starter, or give each part its own nodes");
  if (target.place.scheduler() == nullptr || target.starter == nullptr || !target.starter->traits.reaches_other_nodes ||
      target.starter->traits.numbers_programs || request.traits.reports_binding)
    return;
  if (!hydra_hangs && !request.was_asked("starter") && target.place.scheduler()->traits.starts_mpirun_daemons &&
      mpi.needed != MpiFamily::none && mpi.family != MpiFamily::none) {
    target.starter = &mpirun_starter();
  }
}

void check_starter(const Target& target) {
  const JobRequest& request = target.request;
  if (request.around.container.engine == Engine::pyxis &&
      (target.starter == nullptr || !target.starter->traits.runs_pyxis)) {
    throw Error(request.origin_of("container") + ": pyxis is a part of srun, which does not start this job",
                "choose another engine");
  }
  if (target.starter == nullptr) return;
  const StarterTraits& starter = target.starter->traits;
  const auto refuse = [&](const std::string& why, const char* way_out) {
    throw Error(fmt::format("{}: {} {}", request.origin_of("starter"), starter.name, why), way_out);
  };
  if (!starter.reaches_other_nodes && !target.is_here() && (request.spec.nodes > 1 || request.names_hosts())) {
    refuse("starts ranks on one machine only", "use mpirun, or the site's own starter");
  }
  if (request.names_hosts() && !starter.comes_with_mpi)
    refuse("takes no list of hosts from us", "use --starter mpirun");
  if (!starter.scheduler.empty() && starter.scheduler != target.machine.scheduler) {
    refuse(fmt::format("belongs to {}, and the platform is {}", starter.scheduler, target.machine.name),
           "choose another --starter or --platform");
  }
}

/// GPUs under a scheduler are its to hand out, and an allocation has no more than it was given.
void check_gpus(const Target& target) {
  const JobRequest& request = target.request;
  if (target.place.scheduler() == nullptr) return;
  for (const auto& name : gpu_mask_variables()) {
    if (request.around.env.contains(name)) {
      throw Error(fmt::format("{}: {} is the scheduler's to set", request.origin_of("env"), name),
                  "ask for fewer GPUs with --gpus-per-rank, 1/K or --no-gpu");
    }
    if (target.runtime->traits.has_ranks && contains(join(request.around.setup, "\n"), name + "=")) {
      throw Error(fmt::format("{}: {} is the scheduler's to set, and the starter would overwrite it",
                              request.origin_of("setup"), name),
                  "ask for fewer GPUs with --gpus-per-rank, 1/K or --no-gpu");
    }
  }
  if (!target.site.allocation || !asks_for_gpus(request.spec, request.shape) ||
      target.site.allocation->gpus_per_node != 0)
    return;
  throw Error(fmt::format("GPUs are asked for, but the allocation, job {}, has none", target.site.allocation->id),
              "submit a job of its own with --new-job");
}

}  // namespace

int allocated_cpus(const Allocation& allocation, const Spec& spec) {
  if (allocation.cpus.empty()) return allocation.cpus_per_task * spec.ranks;
  // Every rank gets the same, so the smallest of the nodes counts.
  return *std::min_element(allocation.cpus.begin(),
                           allocation.cpus.begin() + std::min(spec.nodes, size_of(allocation.cpus)));
}

Target giving_way(Target target, const Concessions& concessions) {
  target.request.asks.left_out.insert(concessions.left_out.begin(), concessions.left_out.end());
  append(target.request.where.excluded, concessions.avoided);
  if (concessions.gpus_as_gres) target.machine.rules.gres_only = true;
  Node& node = target.type.node;
  const int threads = node.cores.front().cpus.size();
  const std::int64_t capped_mib = concessions.memory_per_cpu_mib * size_of(node.cores) * threads;
  if (capped_mib > 0 && capped_mib < memory_mib_of(node) && !concessions.left_out.contains(Extra::memory))
    target.request.asks.memory_per_cpu_mib = concessions.memory_per_cpu_mib;
  if (const int withheld = (concessions.withheld_cpus + threads - 1) / threads; withheld > 0)
    node = estimated_node(size_of(node.domains), std::max(1, size_of(node.cores) - withheld), threads,
                          size_of(node.gpus), memory_mib_of(node));
  return target;
}

Target choose_target(const JobRequest& request, const Site& site) {
  if (request.spec.count > 0) {
    JobRequest single = request;
    single.spec.count = 0;
    Words notes;
    Target target = choose_target(with_rank_count(request, choose_target(single, site), notes), site);
    append(target.notes, notes);
    return target;
  }
  Target target{.site = site, .request = request, .place = choose_place(request, site), .machine = site.machine};
  target.runtime = &choose_runtime(request.around.runtime, request.program,
                                   [&](const std::string& tool) { return contains(site.installed, tool); });
  target.request.shape = target.runtime->shape(request, site.runtime_build);
  target.warnings = site.warnings;
  append(target.warnings, request.warnings);
  take_wishes(target);
  settle_node_choice(target);
  note_runtime(target);
  check_habits(target);
  choose_engine(target);
  check_gpus(target);
  target.type = choose_node_type(target);
  for (const auto& part : request.parts) {
    if (part.spec.per == RanksPer::numa && target.type.knowledge == Knowledge::counted)
      throw unknown_domain_count(part.spec);
  }
  limit_threads(target);
  if (target.request.shape.gpu == true && target.type.node.gpus.empty() &&
      target.type.knowledge != Knowledge::guessed) {
    throw Error(fmt::format("{} asks for GPUs, but {} has none that may be used", request.origin_of("gpu"),
                            target.is_here() ? "this machine" : "node type " + target.type.name),
                target.is_here() ? "leave it out, or check the GPU mask that you inherit"
                                 : "leave it out, or choose another --node-type");
  }
  target.site_starter = site_starter(
      target.machine, target.place.scheduler() != nullptr ? target.place.scheduler()->traits.usual_starter : "");
  target.starter = choose_starter(request, target.site_starter);
  choose_parts_starter(target);
  check_starter(target);
  return target;
}

}  // namespace launch
