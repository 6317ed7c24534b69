#pragma once

#include "drive/observer.hpp"
#include "runs/index.hpp"
#include "runs/repeating.hpp"

namespace launch {

/// Shell text that asks for the same run again.
std::string command_of(const Record& record, const Recipe& recipe);

/// As facts_of, with that command.
RunFacts facts_with_command(const RunView& view);

/// Moves this process to the run's working directory and input, and returns the invocation that repeats the run.
/// Nothing where no work is left.
std::optional<Invocation> prepare_rerun(const RunIndex& index, const Record& record, const Changes& changes,
                                        const RunObserver& observer);

}  // namespace launch
