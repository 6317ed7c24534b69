#include "compose/place.hpp"

#include <fmt/core.h>

#include "base/error.hpp"

namespace launch {
namespace {

/// This may be a login node.
void check_foreign_scheduler(const JobRequest& request, const Site& site) {
  const std::string& name = site.machine.foreign_scheduler;
  if (name.empty() || request.names_hosts() || site.purpose == Purpose::plan) return;
  std::string need = request.spec.nodes > 1 ? fmt::format("SPEC {} asks for several nodes", request.spec.text) : "";
  for (const char* setting : {"queue", "account", "qos", "cluster", "reservation"}) {
    if (request.was_asked(setting)) need = request.origin_of(setting) + " is for a scheduler";
  }
  if (!need.empty()) {
    throw Error(fmt::format("{}, but this machine has {}, which launch cannot drive", need, name),
                "call launch with --hostfile inside a job script of your own, or give --platform local to run here");
  }
  // Inside one of its jobs, this is a compute node.
  const Environment& environment = site.environment;
  if (environment.contains("JOB_ID") || environment.contains("PBS_JOBID")) return;
  throw Error(
      fmt::format("launch cannot drive {}, so the job would run on this machine, which may be a login node", name),
      "call launch inside a job script of your own, or give --platform local to run here");
}

/// As many of `hosts` as SPEC asks for. `source` has `available` nodes, or 0 where that is not known.
std::vector<Host> hosts_for(const JobRequest& request, std::vector<Host> hosts, int available,
                            const std::string& source, const Site& site) {
  const Spec& spec = request.spec;
  const int spares = request.where.spares;
  const auto excluded = static_cast<int>(
      std::erase_if(hosts, [&](const Host& host) { return contains(request.where.excluded, host.name); }));
  if (available > 0 && spec.nodes + spares > available - excluded) {
    const char* way_out = site.allocation ? "ask for fewer, or submit a job of its own with --new-job"
                                          : "ask for fewer, or list more hosts";
    throw Error(
        fmt::format("SPEC {} asks for {}{}, but {} has {}{}", spec.text, count_of(spec.nodes, "node"),
                    spares > 0 ? fmt::format(" and {} for {} more", request.origin_of("spares"), spares) : "", source,
                    available - excluded, excluded > 0 ? " without those of " + request.origin_of("exclude") : ""),
        way_out);
  }
  if (size_of(hosts) > spec.nodes) hosts.resize(spec.nodes);
  return hosts;
}

void check_spares(const JobRequest& request, const Site& site, const Scheduler* scheduler) {
  if (request.where.spares == 0) return;
  const std::string origin = request.origin_of("spares");
  if (!site.named_hosts.empty())
    refuse_option("named hosts", origin, "leave it out; it needs Slurm to choose the nodes");
  if (scheduler != nullptr && scheduler->node_failures() == nullptr)
    refuse_option(scheduler->traits.title, origin, "leave it out; only under Slurm does a job outlive a node");
}

Place on_named_hosts(const JobRequest& request, const Site& site, const Scheduler* scheduler) {
  const std::string source = request.origin_of(request.where.hostfile.empty() ? "hosts" : "hostfile");
  if (scheduler != nullptr && !site.allocation) {
    throw Error(fmt::format("{} names hosts, but on {} the scheduler picks them", source, site.machine.name),
                "leave it out, or give --platform local to start ranks there with mpirun");
  }
  std::vector<Host> hosts = hosts_for(request, site.named_hosts, size_of(site.named_hosts), source, site);
  if (scheduler == nullptr) return Place(Place::Hosts{std::move(hosts)});
  return Place(Place::Inside{scheduler, std::move(hosts)});
}

}  // namespace

JobMode Place::mode() const {
  if (const auto* submit = std::get_if<Submit>(&place_)) {
    return submit->is_interactive ? JobMode::interactive : JobMode::batch;
  }
  return std::holds_alternative<Inside>(place_) ? JobMode::step : JobMode::local;
}

const Scheduler* Place::scheduler() const {
  if (const auto* submit = std::get_if<Submit>(&place_)) return submit->scheduler;
  if (const auto* inside = std::get_if<Inside>(&place_)) return inside->scheduler;
  return nullptr;
}

const std::vector<Host>& Place::hosts() const {
  static const std::vector<Host> none;
  if (const auto* named = std::get_if<Hosts>(&place_)) return named->hosts;
  if (const auto* inside = std::get_if<Inside>(&place_)) return inside->hosts;
  return none;
}

Place Place::with_hosts(std::vector<Host> hosts) const {
  if (std::holds_alternative<Hosts>(place_)) return Place(Hosts{std::move(hosts)});
  if (std::holds_alternative<Inside>(place_)) return Place(Inside{scheduler(), std::move(hosts)});
  return *this;
}

Place choose_place(const JobRequest& request, const Site& site) {
  check_foreign_scheduler(request, site);
  const Scheduler* scheduler = scheduler_or_none(site.machine.scheduler);
  check_spares(request, site, scheduler);
  if (!site.named_hosts.empty()) return on_named_hosts(request, site, scheduler);
  if (scheduler == nullptr) return Place(Place::Here{});
  if (!site.allocation) return Place(Place::Submit{scheduler, request.where.interactive});

  const Allocation& job = *site.allocation;
  const std::string source = fmt::format("the allocation, job {},", job.id);
  return Place(Place::Inside{scheduler, hosts_for(request, job.hosts, job.nodes, source, site)});
}

}  // namespace launch
