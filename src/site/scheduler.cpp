#include <fmt/core.h>

#include <algorithm>

#include "launch/scheduler/slurm_cluster.hpp"
#include "launch/site/site.hpp"
#include "launch/sys/process.hpp"

namespace launch {
namespace {

constexpr double scheduler_patience_seconds = 8;

void ask_for_hosts(Allocation& job, const Command& query) {
  const Reply reply = sys::capture(query, scheduler_patience_seconds);
  if (reply.status != 0 || trim(reply.output).empty()) return;
  job.hosts = from_origin(shell_words(query.argv), [&] { return parse_host_list(reply.output); });
  job.nodes = size_of(job.hosts);
}

}  // namespace

std::optional<Allocation> current_allocation(const std::string& scheduler, const Environment& environment) {
  for (const Scheduler* candidate : all_schedulers()) {
    if (!scheduler.empty() && candidate->traits.name != scheduler) continue;
    // Only a job of this scheduler makes its host file worth reading.
    if (!candidate->allocation(environment, "")) continue;
    const std::string path = value_of(environment, candidate->traits.host_file_variable);
    auto job = candidate->allocation(environment, path.empty() ? "" : sys::try_read(path).value_or(""));
    if (const auto query = candidate->hosts_query()) ask_for_hosts(*job, *query);
    return job;
  }
  return std::nullopt;
}

void count_allocated_gpus(Allocation& job, const Environment& environment) {
  const Scheduler& scheduler = scheduler_named(job.scheduler);
  const auto query = scheduler.gpus_query(job);
  if (!query || job.gpus_per_node || sys::on_path(query->argv[0], environment).empty()) return;
  job.gpus_per_node = scheduler.parse_gpus(sys::capture(*query, scheduler_patience_seconds).output);
}

void ask_slurm(Machine& machine, const Request& request, const std::string& partition) {
  const Reply nodes = sys::capture(slurm_nodes_query(), scheduler_patience_seconds);
  if (nodes.status != 0) {
    throw Error(fmt::format("Slurm is configured here, but sinfo failed: {}", trim(nodes.errors)),
                "try again later; to run on this machine instead, give --platform local", exit_status::failed);
  }
  const Cluster cluster =
      parse_slurm_cluster(nodes.output, sys::capture(slurm_config_query(), scheduler_patience_seconds).output);
  Words names;
  for (const auto& queue : cluster.partitions) names.push_back(queue.name);
  Words chosen = split(partition.empty() ? cluster.default_partition : partition, ',');
  if (chosen[0].empty())
    throw Error("this cluster has no default partition that is up", "name one with --queue: " + join(names, ", "));
  for (auto& name : chosen) {
    const auto alike = std::find_if(names.begin(), names.end(),
                                    [&](const auto& other) { return lower_case(other) == lower_case(name); });
    if (alike == names.end()) {
      throw Error(fmt::format("{}: no partition that is up is called {}", request.origin_of("queue"), in_quotes(name)),
                  suggest(name, names));
    }
    if (!contains(names, name)) name = *alike;
  }
  machine.queues = cluster.partitions;
  machine.rules.schedules_memory = cluster.rules.schedules_memory;
  machine.rules.gres_only = cluster.rules.gres_only;
  machine.rules.max_array_index = cluster.rules.max_array_index;
  machine.node_types = {choose_nodes(cluster, join(chosen, ","), request)};
  machine.node_types[0].queue = join(chosen, ",");
}

}  // namespace launch
