#pragma once

#include <string>
#include "runs/launching.hpp"
#include "runs/run_text.hpp"

/// Shows requests and runs to the user.
namespace launch {

/// Warns, and shows how a followed run is doing: one live line on a terminal, and elsewhere a line for each change.
RunObserver terminal_observer();

/// Prints the closing lines, or how to come back to a run that is still going, and returns the exit status.
/// With `may_tidy` it also does what --keep-files asks.
int conclude(const Followed& followed, bool may_tidy = true);

/// Prints what there is to say of how the request was read.
void announce(const Request& request);
/// As make_request, and announces it.
Request read_request(const Invocation& invocation, bool needs_platform = true);

/// Prints it, and returns the exit status.
int show(RunResult result);

}  // namespace launch
