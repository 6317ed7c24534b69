#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

namespace launch {

/// All that only the job scripts of the first release use. One that is still queued runs this binary if its
/// --node-binary, or its launch on a noexec mount, has been upgraded. They call `ask`, `fork` and `gather`, and give
/// `bind` and `watch` the flag --watch. Nothing for any other command line.
std::optional<int> run_for_old_job(const std::string& verb, const Words& words);

}  // namespace launch
