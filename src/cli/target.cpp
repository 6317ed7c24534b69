#include "target.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/plan/gpu_mask.hpp"
#include "launch/sys/files.hpp"
#include "node_choice.hpp"

namespace launch {
namespace {

void choose_runtime(Target& target) {
  Request& request = target.request;
  if (request.work.runtime == Runtime::automatic) {
    const bool is_python = !request.program.empty() && request.program[0].ends_with(".py");
    request.work.runtime =
        is_python && !sys::on_path("legate", target.environment).empty() ? Runtime::legate : Runtime::plain;
    if (is_python) {
      target.notes.emplace_back(request.work.runtime == Runtime::legate
                                    ? "runtime legate, since legate is on PATH; --runtime plain uses python3"
                                    : "runtime plain: each rank runs python3");
      const std::string source =
          sys::is_regular_file(request.program[0]) ? sys::try_read(request.program[0]).value_or("") : "";
      if (contains(source, "torch.distributed") || contains(source, "from torch import distributed")) {
        target.notes.push_back(request.program[0] +
                               " uses torch.distributed, which --runtime torch sets up as torchrun would");
      }
    }
  }
  if (request.work.runtime != Runtime::legate) {
    if (request.work.legate_args.empty()) return;
    throw Error(fmt::format("{}: {} is for Legate, but the runtime is {}", request.origin_of("legate-arg"),
                            in_quotes(request.work.legate_args[0]), name_of(request.work.runtime)),
                "leave it out, or give --runtime legate");
  }
  if (!request.shape.gpu || !request.shape.openmp) target.legate = parse_legate_info(legate_info(target.environment));
  if (!request.shape.gpu && !target.legate.cuda) request.shape.gpu = false;
  const std::optional<int> gpus = gpus_in_legate_flags(request.work.legate_args);
  if (!gpus) return;
  if (request.shape.gpus_per_rank && request.shape.gpus_per_rank != gpus) {
    throw Error(fmt::format("Legate is told --gpus {}, but {} is {}", *gpus, request.origin_of("gpus-per-rank"),
                            *request.shape.gpus_per_rank),
                "give only one of them");
  }
  request.shape.gpus_per_rank = gpus;
  request.shape.gpu = *gpus > 0;
}

void choose_engine(Target& target) {
  Container& container = target.request.work.container;
  if (container.image.empty()) {
    if (!container.mounts.empty() && target.request.was_typed("mount"))
      throw Error("--mount is for a container", "give --image too");
    container.engine = Engine::none;
    return;
  }
  if (container.image.starts_with('-'))
    throw Error(fmt::format("{}: {} is no image", target.request.origin_of("image"), in_quotes(container.image)),
                "name one");
  for (const Engine engine : {Engine::apptainer, Engine::podman_hpc, Engine::shifter}) {
    if (container.engine == Engine::none && !sys::on_path(name_of(engine), target.environment).empty())
      container.engine = engine;
  }
  if (container.engine != Engine::none) return;
  throw Error(fmt::format("{}: no container engine was found for {}", target.request.origin_of("image"),
                          in_quotes(container.image)),
              "name one with --container: apptainer, shifter, podman-hpc or pyxis");
}

void choose_hosts(Target& target) {
  const Request& request = target.request;
  const int nodes = request.spec.nodes;
  const char* setting = request.where.hostfile.empty() ? "hosts" : "hostfile";
  std::string source = request.origin_of(setting);
  if (!request.where.hosts.empty() && !request.where.hostfile.empty()) {
    throw Error(fmt::format("both {} and {} name hosts", request.origin_of("hosts"), source), "give one of them");
  }
  if (!request.where.hosts.empty())
    target.hosts = from_origin(source, [&] { return parse_host_list(request.where.hosts); });
  if (!request.where.hostfile.empty())
    target.hosts = parse_hostfile(sys::read_input(request.where.hostfile, "hostfile"), request.where.hostfile);
  if (!target.hosts.empty() && target.submits()) {
    throw Error(fmt::format("{} names hosts, but on {} the scheduler picks them", source, target.machine.name),
                "leave it out, or give --platform local to start ranks there with mpirun");
  }
  int available = size_of(target.hosts);
  if (target.hosts.empty() && target.allocation) {
    target.hosts = target.allocation->hosts;
    available = target.allocation->nodes;
    source = "the allocation, job " + target.allocation->id + ",";
  }
  if (available > 0 && nodes > available) {
    throw Error(fmt::format("SPEC {} asks for {}, but {} has {}", request.spec.text, count_of(nodes, "node"), source,
                            available),
                target.allocation ? "ask for fewer, or submit a job of its own with --new-job"
                                  : "ask for fewer, or list more hosts");
  }
  if (size_of(target.hosts) > nodes) target.hosts.resize(nodes);
}

void check_starter(const Target& target) {
  const Request& request = target.request;
  if (request.work.container.engine == Engine::pyxis &&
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
void check_gpus(Target& target) {
  const Request& request = target.request;
  if (target.scheduler == nullptr) return;
  for (const auto& name : gpu_mask_variables()) {
    if (request.work.env.contains(name)) {
      throw Error(fmt::format("{}: {} is the scheduler's to set", request.origin_of("env"), name),
                  "ask for fewer GPUs with --gpus-per-rank, 1/K or --no-gpu");
    }
    if (contains(join(request.work.setup, "\n"), name + "=")) {
      target.notes.push_back(fmt::format(
          "the set-up sets {}, which the starter may overwrite; --gpus-per-rank asks for fewer GPUs", name));
    }
  }
  const bool asks_for_gpus =
      request.shape.gpu == true || request.shape.gpus_per_rank > 0 || request.spec.per == RanksPer::gpu;
  if (!target.allocation || !asks_for_gpus) return;
  count_allocated_gpus(*target.allocation, target.environment);
  if (target.allocation->gpus_per_node != 0) return;
  throw Error(fmt::format("GPUs are asked for, but the allocation, job {}, has none", target.allocation->id),
              "submit a job of its own with --new-job");
}

}  // namespace

Environment job_environment(const Target& target) {
  Environment environment = target.request.work.env;
  environment.insert(target.environment.begin(), target.environment.end());
  return environment;
}

int allocated_cpus(const Allocation& allocation, const Spec& spec) {
  if (allocation.cpus.empty()) return allocation.cpus_per_task * spec.ranks;
  // Every rank gets the same, so the smallest of the nodes counts.
  return *std::min_element(allocation.cpus.begin(),
                           allocation.cpus.begin() + std::min(spec.nodes, size_of(allocation.cpus)));
}

Target find_target(Configuration config, bool only_plans) {
  Target target{.request = std::move(config.request),
                .machine = std::move(config.machine),
                .environment = std::move(config.environment),
                .script = config.script};
  const Request& request = target.request;
  if (!target.machine.scheduler.empty()) {
    target.scheduler = &scheduler_named(target.machine.scheduler);
    if (!request.where.new_job) target.allocation = current_allocation(target.machine.scheduler, target.environment);
  }
  choose_runtime(target);
  choose_engine(target);
  choose_hosts(target);
  check_gpus(target);
  target.type = find_node_type(target, only_plans);
  if (request.shape.gpu == true && target.type.node.gpus.empty() && target.type.knowledge != Knowledge::guessed) {
    throw Error(fmt::format("{} asks for GPUs, but {} has none that may be used", request.origin_of("gpu"),
                            target.is_here() ? "this machine" : "node type " + target.type.name),
                target.is_here() ? "leave it out, or check the GPU mask that you inherit"
                                 : "leave it out, or choose another --node-type");
  }
  target.site_starter =
      site_starter(target.machine, target.scheduler != nullptr ? target.scheduler->traits.usual_starter : "");
  target.starter = choose_starter(request, target.site_starter);
  check_starter(target);
  return target;
}

}  // namespace launch
