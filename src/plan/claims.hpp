#pragma once

#include "model/plan.hpp"

namespace launch {

/// Divides a node among programs, each of which then plans for its own piece. The pieces share no core and no GPU,
/// unless the cores are too few and `may_share` is set; otherwise that throws.
std::vector<Node> divide_node(const Node& node, const std::vector<Claim>& claims, bool may_share);

}  // namespace launch
