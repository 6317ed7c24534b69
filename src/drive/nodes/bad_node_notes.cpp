#include "drive/nodes/bad_node_notes.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "drive/log_copies.hpp"
#include "record/recipe.hpp"
#include "site/node_memory.hpp"
#include "site/node_queries.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

void remember_nodes(const Job& job, const std::vector<BadNode>& nodes) {
  if (nodes.empty()) return;
  const Environment environment = sys::current_environment();
  const Scheduler* scheduler = scheduler_or_none(job.scheduler);
  const Allocation allocation =
      scheduler != nullptr ? scheduler->allocation(environment, "").value_or(Allocation{}) : Allocation{};
  const std::string run = scheduler != nullptr ? "job " + allocation.id : "run " + own_run_id(job.mode);
  const std::string cluster = memory_name(job.scheduler, allocation.cluster);
  for (const BadNode& node : nodes) NodeMemory(environment).remember({cluster, node, run});
}

std::vector<BadNode> nodes_lost_before(const Job& job, const StatusFile& last) {
  if (last.attempts == 0 || last.status || last.requeued) return {};
  std::vector<BadNode> lost = find_lost_nodes(scheduler_named(job.scheduler), "", last, sys::now_seconds());
  std::erase_if(lost, [&](const BadNode& node) {
    const auto is_same = [&](const BadNode& known) { return known.host == node.host; };
    return std::any_of(last.bad_nodes.begin(), last.bad_nodes.end(), is_same);
  });
  for (BadNode& node : lost) node.cost = "an attempt";
  return lost;
}

std::optional<Command> exclusion_for_next_attempt(const Job& job, const std::vector<BadNode>& nodes) {
  const Scheduler& scheduler = scheduler_named(job.scheduler);
  Words hosts;
  for (const BadNode& node : nodes) {
    if (node.is_blamed) hosts.insert(hosts.begin(), node.host);
  }
  const std::optional<Recipe> recipe =
      hosts.empty() ? std::nullopt : parse_recipe(sys::try_read(job.run_directory + "/" + recipe_file).value_or(""));
  if (!recipe || recipe->submit.empty() || scheduler.node_failures() == nullptr) return std::nullopt;

  const Environment environment = sys::current_environment();
  Command submit{recipe->submit};
  for (const auto& [name, value] : environment) {
    if (scheduler.describes_job(name, true)) submit.env.unset.push_back(name);
  }
  hosts = hosts_to_leave_out(scheduler, "", submit, hosts);
  if (hosts.empty()) return std::nullopt;
  return scheduler.node_failures()->exclude_from_own_job(environment, recipe->submit, hosts);
}

}  // namespace launch
