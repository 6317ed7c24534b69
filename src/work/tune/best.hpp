#pragma once

#include "compose/target.hpp"
#include "settings/request.hpp"
#include "work/tune/tuning.hpp"

namespace launch {

/// `typed` still has the tokens of --grid, so that a result for several images is not taken for the first one's.
TuningKey tuning_key(const Target& target, const JobRequest& typed);

/// Where RANKS is best, gives the invocation the SPEC and the options of the stored result.
Invocation with_best(Invocation invocation);

}  // namespace launch
