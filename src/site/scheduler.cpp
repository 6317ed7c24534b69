#include <fmt/core.h>

#include "launch/sys/host.hpp"
#include "launch/sys/process.hpp"
#include "lookups.hpp"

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

std::string evidence_of(const SchedulerTraits& signs, const Environment& environment) {
  const std::string command = sys::on_path(std::string(signs.command), environment);
  if (command.empty()) return "";
  for (const auto& variable : signs.config_variables) {
    if (!value_of(environment, variable).empty())
      return fmt::format("{} is on PATH and {} is set", signs.command, variable);
  }
  Words files = signs.config_files;
  files.push_back(fmt::format("{}/etc/{}.conf", sys::parent_of(sys::parent_of(sys::real_path(command))), signs.name));
  for (const auto& file : files) {
    if (sys::exists(file)) return fmt::format("{} is on PATH and {} exists", signs.command, file);
  }
  return "";
}

std::string cluster_name(const Scheduler& scheduler) {
  const auto query = scheduler.name_query();
  if (!query || evidence_of(scheduler.traits, sys::current_environment()).empty()) return "";
  return scheduler.parse_name(sys::capture(*query, scheduler_patience_seconds).output);
}

void count_allocated_gpus(Allocation& job, const Environment& environment) {
  const Scheduler& scheduler = scheduler_named(job.scheduler);
  const auto query = scheduler.gpus_query(job);
  if (!query || job.gpus_per_node || sys::on_path(query->argv[0], environment).empty()) return;
  job.gpus_per_node = scheduler.parse_gpus(sys::capture(*query, scheduler_patience_seconds).output);
}

Cluster ask_for_cluster(const Scheduler& scheduler) {
  Words outputs;
  for (const auto& query : scheduler.cluster_queries()) {
    Reply reply = sys::capture(query, scheduler_patience_seconds);
    if (reply.status != 0 && outputs.empty()) {
      throw Error(fmt::format("{} is configured here, but {} failed: {}", scheduler.traits.title, query.argv[0],
                              trim(reply.errors)),
                  "try again later; to run on this machine instead, give --platform local", exit_status::failed);
    }
    outputs.push_back(std::move(reply.output));
  }
  return scheduler.parse_cluster(outputs);
}

}  // namespace launch
