#include "site/node_queries.hpp"
#include <algorithm>
#include "base/error.hpp"
#include "base/hosts.hpp"
#include "nodes/blame.hpp"
#include "site/queries.hpp"

namespace launch {

std::vector<NodeState> ask_for_node_states(const Scheduler& scheduler, const std::string& cluster, const Words& hosts) {
  const NodeFailures* failures = scheduler.node_failures();
  if (failures == nullptr || hosts.empty()) return {};
  return failures->parse_states(tell_scheduler(scheduler, failures->states_query(cluster, hosts)).output);
}

std::optional<Words> nodes_left_to(const Scheduler& scheduler, const JobId& job) {
  const std::vector<JobPlace> places = ask_for_places(scheduler, job, false);
  const auto place = std::find_if(places.begin(), places.end(), [&](const JobPlace& one) { return one.id == job.id; });
  if (place == places.end() || place->hosts.empty()) return std::nullopt;
  // This comes second, so the job was not ending when it gave its nodes.
  for (const JobReport& report : ask_scheduler(scheduler, {job}).reports.value_or(JobReports{})) {
    const bool goes_on = report.state == State::running && !report.is_ending && report.has_shrunk;
    if (goes_on && report.tasks == place->task) return place->hosts;
  }
  return std::nullopt;
}

Words hosts_to_leave_out(const Scheduler& scheduler, const std::string& cluster, const Command& submit, Words hosts) {
  Words known;
  for (const NodeState& node : ask_for_node_states(scheduler, cluster, hosts)) known.push_back(node.host);
  std::erase_if(hosts, [&](const std::string& host) { return !contains(known, host); });
  try {
    for (; !hosts.empty(); hosts.resize(hosts.size() / 2)) {
      if (tell_scheduler(scheduler, scheduler.node_failures()->trial_without(submit, hosts)).status == 0) break;
    }
  } catch (const Error&) {
    hosts.clear();  // They cannot be joined with the user's own list.
  }
  return hosts;
}

std::vector<BadNode> find_lost_nodes(const Scheduler& scheduler, const std::string& cluster, const StatusFile& file,
                                     std::int64_t end) {
  Words hosts;
  for (const Host& host : file.hosts.empty() ? std::vector<Host>{} : parse_host_list(file.hosts))
    hosts.push_back(host.name);
  std::vector<NodeState> states = ask_for_node_states(scheduler, cluster, hosts);
  std::erase_if(states, [&](const NodeState& node) {
    return node.down_since < static_cast<std::int64_t>(file.started) || node.down_since > end;
  });
  // One node is evidence enough against itself.
  BlameFacts facts{.nodes = std::max(2, size_of(hosts))};
  for (const NodeState& node : states) facts.evidence.push_back({.host = node.host, .is_lost = true});
  const std::vector<Ruling> rulings = judge_nodes(facts);

  std::vector<BadNode> lost;
  lost.reserve(states.size());
  for (std::size_t at = 0; at < states.size(); ++at) {
    lost.push_back({.host = states[at].host,
                    .time = states[at].down_since,
                    .is_blamed = rulings[at].action == Ruling::blame,
                    .reason = rulings[at].reason,
                    .cost = "the job"});
  }
  return lost;
}

}  // namespace launch
