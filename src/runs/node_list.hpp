// What launch nodes prints.

#pragma once

#include "site/node_memory.hpp"

namespace launch {

/// A paragraph for each node, with all that a site needs to look into it.
std::string node_list_text(const std::vector<RememberedNode>& nodes);
std::string node_list_json(const std::vector<RememberedNode>& nodes);

}  // namespace launch
