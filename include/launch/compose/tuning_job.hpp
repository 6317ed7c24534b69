#pragma once

#include "launch/compose/candidates.hpp"

/// A tuning run is one job whose program is `launch trials`. That runs each trial as a job of one step inside it.
namespace launch {

/// Throws Error for what cannot be tuned. Returns warnings.
Words check_tunable(const Request& request, const TuneRequest& tune, const Environment& environment);

/// The request for the job that holds the trials. `usual` is the target of usual_candidate.
Request tuning_request(const Target& usual, const TuneRequest& tune, const Words& trials_arguments);

/// The user's request without what the job around the trials has done already.
Request trials_request(Request request);

/// The name under which results for this target's nodes are kept.
std::string node_type_key(const Target& target);

/// What names a program: a script and not its interpreter. The caller resolves a path.
std::string program_word(const Words& program);

}  // namespace launch
