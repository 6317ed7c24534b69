#pragma once

#include "drive/step_files.hpp"
#include "record/record.hpp"
#include "usage/findings.hpp"

namespace launch {

/// A run's measurements, and what follows from them.
struct RunUsage {
  StoredUse stored;
  RunShape shape;
  std::vector<Finding> findings;  ///< With their commands.
  bool may_hold_secrets = false;  ///< Those have --env or --setup from the run.
  bool is_typical = true;
};

/// `directory` and `file` are the run's, or one task's. `findings_seconds` takes the place of the run's own setting.
std::optional<RunUsage> usage_of(const RunView& view, const std::string& directory, const StatusFile& file,
                                 std::optional<int> findings_seconds = {});

struct ClosingFinding {
  std::string text;  ///< Empty where there is none, or the report cannot be read.
  bool lacks_command = false;
};

ClosingFinding worst_finding(const RunView& view);

std::string node_hours_text(const Finding& finding);

}  // namespace launch
