#pragma once

#include <functional>

#include "model/site.hpp"
#include "runs/dependencies.hpp"

namespace launch {

/// A scheduler has refused the job, and nothing is left of it.
class JobRefused : public Error {
 public:
  JobRefused(const std::string& command, const std::string& reply)
      : Error(command + " did not take the job: " + reply,
              "--dry-run shows what was asked of it, and --leave-out drops what launch adds"),
        reply_(reply) {}

  const std::string& reply() const { return reply_; }

 private:
  std::string reply_;
};

/// Makes a job for that run directory.
using ComposeFor = std::function<Composition(const std::string&, const Concessions&)>;

/// All that a run starts from.
struct RunStart {
  const JobRequest& request;
  const Site& site;
  Dependencies dependencies;
  Composition composition;
  Recipe recipe;
  /// The same job for another run directory, since another run may take the first; or a plainer one.
  ComposeFor compose_for;
};

/// Makes the run's directory and record, starts its job and waits for it. A batch job is not waited for under
/// --no-wait.
Followed start_run(RunStart start, const RunIndex& index, const RunObserver& observer);

}  // namespace launch
