#include <fmt/core.h>

#include "site/lookups.hpp"
#include "site/queries.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

constexpr double scheduler_patience_seconds = 8;

void ask_for_hosts(Allocation& job, const AllocationQueries& queries) {
  const auto query = queries.hosts_query();
  if (!query) return;
  const Reply reply = sys::capture(as_client(*query), scheduler_patience_seconds);
  if (reply.status != 0 || trim(reply.output).empty()) return;
  job.hosts = from_origin(shell_words(query->argv), [&] { return parse_host_list(reply.output); });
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
    if (const std::string cpus = value_of(environment, candidate->traits.cpu_file_variable); !cpus.empty())
      candidate->count_cpus(*job, sys::try_read(cpus).value_or(""));
    if (job->may_list_launch_node &&
        (environment.contains("CSM_ALLOCATION_ID") || !sys::on_path("jsrun", environment).empty()))
      drop_launch_node(*job);
    if (const AllocationQueries* queries = candidate->allocation_queries()) ask_for_hosts(*job, *queries);
    return job;
  }
  return std::nullopt;
}

std::string host_addresses(const Allocation& job) {
  constexpr int most_hosts = 1000;  // Linux caps one variable at 128 KiB.
  const NodeAddresses* addresses = scheduler_named(job.scheduler).node_addresses();
  if (addresses == nullptr) return "";
  Words names;
  for (int i = 0; i < std::min(most_hosts, size_of(job.hosts)); ++i) names.push_back(job.hosts[i].name);
  // A static binary cannot resolve names itself.
  if (names.empty() || sys::capture({{"getent", "ahosts", names[0]}}, scheduler_patience_seconds).status == 0)
    return "";
  const Reply reply = sys::capture(as_client(addresses->addresses_query(names)), scheduler_patience_seconds);
  Words entries;
  for (const auto& [name, address] : addresses->parse_addresses(reply.output))
    entries.push_back(fmt::format("{}={}", name, address));
  return join(entries, ",");
}

void measure_allocation(Allocation& job, bool needs_gpus, bool needs_cpus, const Environment& environment) {
  const AllocationQueries* queries = scheduler_named(job.scheduler).allocation_queries();
  if (queries == nullptr) return;
  const auto query = queries->size_query(job, needs_gpus, needs_cpus);
  if (!query || sys::on_path(query->argv[0], environment).empty()) return;
  queries->parse_size(job, sys::capture(as_client(*query), scheduler_patience_seconds).output);
}

std::optional<Cluster> ask_for_cluster(const Scheduler& scheduler, const std::string& name, Words& warnings) {
  const ClusterQueries& queries = *scheduler.cluster_queries();
  Words outputs;
  for (const auto& query : queries.describe_cluster(name)) {
    Reply reply = sys::capture(as_client(query), scheduler_patience_seconds);
    if (reply.status != 0 && outputs.empty() && scheduler.is_outage(reply)) {
      throw Error(fmt::format("{} is configured here, but does not answer: {}", scheduler.traits.title,
                              complaint_of(query, reply)),
                  "try again later; to run on this machine instead, give --platform local", exit_status::failed);
    }
    if (reply.status != 0) warnings.push_back(complaint_of(query, reply));
    if (reply.status != 0 && outputs.empty()) break;
    outputs.push_back(std::move(reply.output));
  }
  if (Cluster cluster = outputs.empty() ? Cluster{} : queries.parse_cluster(outputs); !cluster.shapes.empty())
    return cluster;
  warnings.push_back(
      fmt::format("{} does not describe its nodes, so the request goes by SPEC alone", scheduler.traits.title));
  return std::nullopt;
}

}  // namespace launch
