#pragma once

#include "compose/compose.hpp"
#include "drive/observer.hpp"
#include "record/recipe.hpp"
#include "runs/run.hpp"
#include "settings/request.hpp"

/// The way from a JobRequest to a run, which every kind of work takes.
namespace launch {

/// What has come of a request, for cli to show.
struct RunResult {
  std::string output;                  ///< For standard output.
  std::optional<Record> left_running;  ///< Under --no-wait.
  std::optional<Followed> followed;    ///< The run to say the closing lines of. Its failure is the exit status.
  int status = 0;                      ///< Otherwise this is. Where it is not 0, the run's files are kept.
  std::optional<Error> fault;          ///< Why it is not 0, if `output` does not say so.
};

/// A job that is ready to be composed.
struct Launch {
  const Target& target;
  const Layout& layout;
  Recipe recipe;
  Compose compose = compose_job;
};

/// The site for a run of `job`, or for a dry run if that is asked for.
Site site_for(const Request& request, const JobRequest& job);

/// What is stored so that the request can be made again.
Recipe recipe_of(const Request& request);

/// Composes the job and, unless this is a dry run, starts it and waits for it.
RunResult launch_job(const Launch& launch, const RunObserver& observer);

/// The whole way for a job of the user's program: checks its tokens, finds its site, target and layout, and launches
/// it.
RunResult run_job(const Request& request, const JobRequest& job, const RunObserver& observer,
                  const Compose& compose = compose_job);

}  // namespace launch
