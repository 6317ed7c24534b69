#pragma once

#include "compose/target.hpp"
#include "settings/configuration.hpp"
#include "work/tune/tuning.hpp"

namespace launch {

/// `typed` still has the tokens of --grid, so that a result for several images is not taken for the first one's.
TuningKey tuning_key(const Target& target, const JobRequest& typed);

/// Whether RANKS in `spec` is "best".
bool asks_for_best(const std::string& spec);

/// As `configure`. Where RANKS is best, `invocation` gets the SPEC and the options of the stored result too.
Configuration configure_with_best(Invocation& invocation);

}  // namespace launch
