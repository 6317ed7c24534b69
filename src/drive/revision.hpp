#pragma once

#include <optional>
#include <string>

#include "model/job.hpp"
#include "model/snapshot_paths.hpp"
#include "record/recipe.hpp"

/// Which git commit a run's code was at when it ran.
namespace launch {

constexpr double revision_patience_seconds = 10;

bool is_in_checkout(std::string directory);

/// Nothing outside a checkout, or where git is slow or missing.
std::optional<Revision> current_revision(const std::string& directory, double seconds);

/// Whether the code may change between the command and the job's start, so that only the driver can tell.
inline bool learns_revision_late(const Job& job) {
  const bool has_driver = !job.steps.empty();
  if (!snapshot_holding(job.working_directory).empty()) return false;
  return has_driver && (job.is_submitted() || !job.shell.empty());
}

/// Records that of `directory`, if the run has a revision file. A run that has seen two commits counts as changed.
void record_revision(const Job& job, const std::string& directory);

}  // namespace launch
