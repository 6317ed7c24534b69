#pragma once

#include "record/record.hpp"
#include "runs/history.hpp"
#include "work/tune/ranking.hpp"

namespace launch {

/// The results so far, each with its command. Nothing for a run that has no candidates yet.
/// Also keeps them for RANKS best, since the job may not have been able to.
std::optional<TuningReport> tuning_report(const Record& record);

const History& tune_history();

}  // namespace launch
