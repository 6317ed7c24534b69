#pragma once

#include "launch/drive/step_files.hpp"
#include "launch/record/record.hpp"
#include "launch/usage/findings.hpp"

namespace launch {

/// A run's measurements, and what follows from them.
struct RunUsage {
  StoredUse stored;
  RunShape shape;
  std::vector<Finding> findings;  ///< With their commands.
  bool may_hold_secrets = false;  ///< Those have --env or --setup from the run.
};

/// `directory` and `file` are the run's, or one task's. `findings_seconds` takes the place of the run's own setting.
std::optional<RunUsage> usage_of(const RunView& view, const std::string& directory, const StatusFile& file,
                                 std::optional<int> findings_seconds = {});

/// Lines for the closing message on the worst finding; empty where there is none, or the report cannot be read.
std::string worst_finding_text(const RunView& view);

std::string node_hours_text(const Finding& finding);

}  // namespace launch
