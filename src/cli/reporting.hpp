#pragma once

#include <string>

#include "runs/run.hpp"

/// Runs, in words.
namespace launch {

/// Warns, and shows how a followed run is doing: one live line on a terminal, and elsewhere a line for each change.
RunObserver terminal_observer();

/// "pending (Priority), expected to start ...", with the counts of an array's tasks.
std::string progress_text(const RunView& view);
/// "failed with status 3: rank 1 on n2 exited with status 3"
std::string outcome_text(const Outcome& outcome);
/// "12s, 85% of 8 cores, peak memory 1.2 GiB": those of the figures that are known.
std::string usage_text(const Usage& usage, std::int64_t cores);
/// The table of an array's tasks or of several steps; empty for any other run.
std::string parts_table(const RunView& view);

/// Prints the closing lines, or how to come back to a run that is still going, and returns the exit status.
/// With `may_tidy` it also does what --keep-files asks.
int conclude(const Followed& followed, bool may_tidy = true);

}  // namespace launch
