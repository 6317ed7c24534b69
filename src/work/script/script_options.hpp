#pragma once

#include "settings/request.hpp"

namespace launch {

/// What counts for a batch script, of all that a request has.
struct ScriptOptions {
  JobRequest job;
  std::vector<SettingText> settings;  ///< Those that `job` was made from.
  Words counts;                       ///< As ScriptSubmission has them.
  Words notes;
};

/// A script gets none of our defaults, so of the settings that change a job it takes only those of the command line, a
/// named job and our variables. Throws Error for a typed one that a script cannot take.
ScriptOptions script_options_of(const Request& request);

}  // namespace launch
