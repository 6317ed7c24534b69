#pragma once

#include "model/rank_setup.hpp"
#include "record/reports.hpp"

namespace launch {

/// Tells `launch report` what the wrapper meant to do.
constexpr const char* intent_variable = "LAUNCH_INTENT";

/// What the rank at `row` of `setup.table` gets. Asks nothing of the system, so `launch plan` can show it.
Binding binding_for(const RankSetup& setup, const RankIdentity& identity, int row, const Environment& inherited);

/// `launch bind`: finds the rank, settles the plan, binds, and becomes the program. Returns only as its watcher.
int run_rank(const RankSetup& given);

/// `launch watch`: the watcher alone, for a rank that another party binds or a program that is no rank.
int run_watched(const RankSetup& setup);

}  // namespace launch
