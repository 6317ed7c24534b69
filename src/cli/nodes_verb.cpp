#include <fmt/core.h>
#include <algorithm>
#include "base/hosts.hpp"
#include "cli/reporting.hpp"
#include "cli/verbs.hpp"
#include "runs/node_list.hpp"
#include "site/node_memory.hpp"
#include "sys/log.hpp"

namespace launch {

namespace {

void forget_nodes(const NodeMemory& memory, std::vector<RememberedNode> nodes, const Words& lists, bool only_lists) {
  Words hosts;
  for (const std::string& list : lists) {
    for (const Host& host : from_origin("launch nodes forget", [&] { return parse_host_list(list); }))
      hosts.push_back(host.name);
  }
  for (const std::string& host : hosts) {
    const auto is_it = [&](const RememberedNode& entry) { return entry.node.host == host; };
    if (std::none_of(nodes.begin(), nodes.end(), is_it)) log::warning(in_quotes(host) + " is not among the bad nodes");
  }
  std::erase_if(nodes,
                [&](const RememberedNode& entry) { return !lists.empty() && !contains(hosts, entry.node.host); });
  for (const RememberedNode& entry : nodes) {
    if (!only_lists) memory.forget(entry);
  }
  log::note(fmt::format("{} {}", only_lists ? "would forget" : "forgot", count_of(size_of(nodes), "node")));
}

}  // namespace

int nodes_verb(const Invocation& invocation, const Words& words) {
  if (!words.empty() && words[0] != "forget") {
    throw Error("launch nodes does not take " + in_quotes(words[0]),
                "write launch nodes, or launch nodes forget [HOST...]");
  }
  const Request request = read_request(invocation, false);
  const NodeMemory memory(request.environment);
  Words warnings;
  const std::vector<RememberedNode> nodes = memory.all(warnings);
  log::warnings(warnings);
  if (!words.empty()) {
    forget_nodes(memory, nodes, {words.begin() + 1, words.end()}, request.job.output.dry_run);
  } else if (request.job.output.json) {
    log::result(node_list_json(nodes));
  } else if (nodes.empty()) {
    log::note("no node has failed you in the last day");
  } else {
    log::result(node_list_text(nodes));
  }
  return 0;
}

}  // namespace launch
