#pragma once

#include <string>
#include <string_view>

#include "model/machine.hpp"

namespace launch {

/// `launch report --node`: what this process was granted of its node, as a profile's node type in marked lines.
std::string node_report();

/// A whole profile for `machine`, around the node report in a job's `output`. Throws where there is none.
std::string captured_profile(const Machine& machine, const NodeType& type, std::string_view output);

}  // namespace launch
