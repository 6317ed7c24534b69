#pragma once

#include <string>

#include "model/plan.hpp"

namespace launch {

/// `node` in plain ASCII, at most `width` wide, with each core marked by the rank that has it in `plan`.
std::string draw_node(const Node& node, const Plan& plan, int width);

}  // namespace launch
