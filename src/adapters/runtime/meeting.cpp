#include "adapters/runtime/meeting.hpp"

namespace launch {
namespace {

/// "NAME=ADDRESS,..." for the job's nodes, where their names do not resolve.
constexpr const char* addresses_variable = "LAUNCH_HOST_ADDRESSES";

}  // namespace

void arrange_meeting(JobVariables& variables, const RuntimeContext& context, const std::string& host_variable,
                     const std::string& port_variable) {
  // Those that the caller has are left from another job. --env comes later, and wins.
  for (const std::string& name : {host_variable, std::string(addresses_variable)}) {
    if (context.inherited.contains(name)) variables.unset.push_back(name);
  }
  variables.looked_up[port_variable] = Lookup::free_port;
  if (!context.machine.scheduler.empty()) variables.looked_up[addresses_variable] = Lookup::host_addresses;
  if (context.starter_names_hosts) return;
  // Steps that run side by side do not all start on the job's first host.
  const Layout& layout = context.layout;
  const bool needs_no_name = layout.seating.groups > 1 && layout.resources.nodes == 1;
  if (context.is_here || needs_no_name) {
    variables.defaults[host_variable] = "127.0.0.1";
  } else if (!layout.hosts.empty() && layout.seating.node_groups == 1 && !context.request.may_move()) {
    variables.defaults[host_variable] = layout.hosts.front().name;
  } else {
    variables.looked_up[host_variable] = Lookup::first_host;
  }
}

std::string meeting_host(const RankIdentity& identity, const Environment& inherited, std::string_view host_variable) {
  std::string host = value_of(inherited, host_variable);
  if (host.empty()) host = identity.first_host;
  for (const auto& entry : split(value_of(inherited, addresses_variable), ',')) {
    if (entry.starts_with(host + "=")) return split_once(entry, '=').second;
  }
  return host;
}

}  // namespace launch
