#pragma once

#include "adapters/runtime/runtime.hpp"

/// For runtimes whose ranks meet at a port of rank 0's.
namespace launch {

/// Has the job set these two variables, as far as it can before its ranks have started.
void arrange_meeting(JobVariables& variables, const RuntimeContext& context, const std::string& host_variable,
                     const std::string& port_variable);

/// On the node: a name or an address by which rank 0 can be reached.
std::string meeting_host(const RankIdentity& identity, const Environment& inherited, std::string_view host_variable);

}  // namespace launch
