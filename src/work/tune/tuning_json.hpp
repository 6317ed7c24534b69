#pragma once

#include "work/tune/ranking.hpp"

namespace launch {

/// For a dry run. A real one's results are part of status_json.
std::string tuning_plan_json(const Tuning& tuning, const TuningCost& cost, bool is_estimate, const Words& submit);

}  // namespace launch
