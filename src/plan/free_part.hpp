#pragma once

#include "model/plan.hpp"

namespace launch {

/// What the ranks of `plan` use.
Hold hold_of(const Plan& plan);

/// `plan`, which uses a part of `node`, moved to a part of the same size that none of `others` holds, or else that the
/// fewest do. A note says what it has to share.
Plan on_free_part(const Node& node, const Placement& placement, Plan plan, const std::vector<Hold>& others);

}  // namespace launch
