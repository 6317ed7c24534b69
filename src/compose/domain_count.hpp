#pragma once

#include <functional>

#include "base/error.hpp"
#include "compose/target.hpp"
#include "model/job.hpp"

/// RANKS `numa` on nodes of which we know only the scheduler's counts, and those have no NUMA domains.
namespace launch {

bool lacks_domain_count(const Target& target);

/// For a request that needs the count at once.
Error unknown_domain_count(const Spec& spec);

/// The job as `compose` makes it, with a job file for each count that a node may have. Its driver picks one.
/// Throws Error for a job that cannot leave the count open.
Composition compose_for_any_domains(const Target& target, const Layout& layout,
                                    const std::function<Composition(const Target&, const Layout&)>& compose);

}  // namespace launch
