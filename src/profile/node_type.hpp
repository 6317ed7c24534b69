#pragma once

#include "profile/document.hpp"

namespace launch {

/// One table under a profile's [node_types], after `like` has been resolved.
NodeType read_node_type(const document::Value& table);

}  // namespace launch
