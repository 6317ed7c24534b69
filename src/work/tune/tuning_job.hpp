#pragma once

#include "work/tune/candidates.hpp"

/// A tuning run is one job whose program is `launch trials`. That runs each trial as a job of one step inside it.
namespace launch {

/// One warning if the user has fixed the number of threads.
Words thread_warnings(const JobRequest& request, const Environment& environment);

/// Throws Error for what cannot be tuned. Returns warnings.
Words check_tunable(const JobRequest& request, const TuneRequest& tune, const Environment& environment);

/// The request for the job that holds the trials. `usual` is the target of usual_candidate.
JobRequest tuning_request(const Target& usual, const TuneRequest& tune, const Words& trials_arguments);

/// The user's request without what the job around the trials has done already.
JobRequest trials_request(JobRequest request);

/// The name under which results for this target's nodes are kept.
std::string node_type_key(const Target& target);

/// The CPUs of each node that trials in the user's own allocation have; 0 elsewhere, where they have whole nodes.
int tuned_cpus(const Target& target);

/// Whether the target has about as much of each node as the trials had.
bool has_like_cpus(const Target& target, const Tuning& tuning);

}  // namespace launch
