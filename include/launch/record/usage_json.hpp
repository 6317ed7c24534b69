#pragma once

#include "launch/record/record.hpp"
#include "launch/usage/findings.hpp"
#include "launch/usage/summary.hpp"

namespace launch {

std::string usage_json(const RunView& view, int step, const UsageSummary& summary,
                       const std::vector<Finding>& findings);

}  // namespace launch
