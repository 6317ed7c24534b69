#pragma once

#include <functional>

#include "compose/layout.hpp"
#include "model/job.hpp"

namespace launch {

/// What is settled about a job outside its request and its site.
struct Booking {
  std::string run_directory;
  Words after, after_any;  ///< The jobs that a batch job's scheduler has to wait for.
  Words checked;           ///< As Job::needs.
  Words snapshots;         ///< Of the runs that it waits for.
};

/// Touches nothing, so a dry run and a real one get the same. Throws Error for a job that is sure to fail.
Composition compose_job(const Target& target, const Layout& layout, const Booking& booking);

/// As compose_job. A kind of work may add to what that gives, or make its job in another way.
using Compose = std::function<Composition(const Target&, const Layout&, const Booking&)>;

/// Shell text that starts the job as `launch` would.
std::string pasteable_text(const Composition& composition);

}  // namespace launch
