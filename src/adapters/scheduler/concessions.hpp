#pragma once

#include <functional>

#include "model/job.hpp"

/// The search for a request that a site takes.
namespace launch {

enum class Acceptance { accepted, refused, unanswered };

constexpr int most_trials = 4;

/// The least that must go, of a refused request that held `extras`. Nothing where no plainer one was found.
/// `limits` has what the site has said of its CPUs and memory, which every request that is tried keeps to.
std::optional<Concessions> find_concessions(const Extras& extras, bool may_use_gres, const Concessions& limits,
                                            const std::function<Acceptance(const Concessions&)>& try_request);

/// What changes and what it costs, in a line.
std::string describe(const Concessions& concessions);

}  // namespace launch
