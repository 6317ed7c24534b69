#pragma once

#include "record/record.hpp"

namespace launch {

/// The results so far, each with its command. Nothing for a run of another kind, or one that has no candidates yet.
/// Also keeps them for RANKS best, since the job may not have been able to.
std::optional<TuningReport> tuning_report(const Record& record, const std::optional<Recipe>& recipe);

}  // namespace launch
