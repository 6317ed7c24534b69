#pragma once

#include "configuration.hpp"
#include "launch/compose/target.hpp"
#include "launch/tune/tuning.hpp"

namespace launch {

TuningKey tuning_key(const Target& target, const Words& program);

/// Whether RANKS in `spec` is "best".
bool asks_for_best(const std::string& spec);

/// As `configure`. Where RANKS is best, `invocation` gets the SPEC and the options of the stored result too.
Configuration configure_with_best(Invocation& invocation);

}  // namespace launch
