#pragma once

#include "record/record.hpp"
#include "usage/findings.hpp"
#include "usage/summary.hpp"

namespace launch {

std::string usage_json(const RunView& view, int step, const UsageSummary& summary,
                       const std::vector<Finding>& findings);

}  // namespace launch
