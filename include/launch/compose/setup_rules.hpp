#pragma once

#include <string>
#include <string_view>

namespace launch {

/// A piece of the set-up, changed so that the failure of one of its commands shows in two more places:
/// - A pipe fails if any stage does, unless a later stage has only cut that one off.
/// - A bare `wait` fails if a job does.
/// No shell option is set, since a script that it sources may not be written for pipefail.
std::string with_failures_shown(std::string_view piece);

}  // namespace launch
