#pragma once

#include <vector>

#include "compose/target.hpp"
#include "work/tune/tuning.hpp"

namespace launch {

/// What `launch tune` is asked for, beyond an ordinary request.
struct TuneRequest {
  std::vector<int> nodes;  ///< Ascending.
  Words ranks;             ///< Each as RANKS in SPEC. None to go by the hardware.
  Words grid;
  int budget_seconds = 0;
  std::string metric;
  bool maximize = false;
};

/// The ways to run `target`'s program on nodes like `node`, in the order of Tuning::candidates.
std::vector<Candidate> candidates_for(const Target& target, const Node& node, const TuneRequest& tune);

/// OMP_NUM_THREADS, unless a launch around this one set it.
std::string users_thread_count(const Environment& environment);

/// The default on the most nodes, with the grid's first values.
Candidate usual_candidate(const TuneRequest& tune);

/// The user's request, as it is for one candidate.
JobRequest request_for(JobRequest request, const Candidate& candidate);

}  // namespace launch
