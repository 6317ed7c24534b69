#pragma once

#include <string>
#include <string_view>

namespace launch {

/// A piece of the set-up, changed so that the failure of one of its commands shows in two more places:
/// - A pipe fails if any stage does, unless a later stage has only cut that one off, or the pipe is a condition.
/// - A bare `wait` fails if a job does.
/// A piece that looks at PIPESTATUS, or kills or waits for single jobs, is left to do so.
/// No shell option is set, since a script that it sources may not be written for pipefail.
std::string with_failures_shown(std::string_view piece);

}  // namespace launch
