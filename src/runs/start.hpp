#pragma once

#include <functional>

#include "model/site.hpp"
#include "runs/dependencies.hpp"

namespace launch {

/// All that a run starts from.
struct RunStart {
  const JobRequest& request;
  const Site& site;
  Dependencies dependencies;
  Composition composition;
  Recipe recipe;
  /// The same job for another run directory, since another run may take the first; or a plainer one.
  std::function<Composition(const std::string&, const Concessions&)> compose_for;
};

/// Makes the run's directory and record, starts its job and waits for it. A batch job is not waited for under
/// --no-wait.
Followed start_run(RunStart start, const RunIndex& index, const RunObserver& observer);

}  // namespace launch
