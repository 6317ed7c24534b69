#pragma once

#include "record/record.hpp"
#include "work/tune/ranking.hpp"

namespace launch {

/// As status_json, with the results.
std::string tuning_status_json(const RunView& view, const RunFacts& facts, const TuningReport& report);

/// For a dry run.
std::string tuning_plan_json(const Tuning& tuning, const TuningCost& cost, bool is_estimate, const Words& submit);

}  // namespace launch
