#pragma once

#include "compose/compose.hpp"
#include "model/site.hpp"
#include "work/script/script_options.hpp"
#include "work/script/script_text.hpp"

namespace launch {

/// The file that the user named.
struct ScriptFile {
  std::string path;      ///< Absolute.
  std::string bytes;     ///< Those to run.
  bool has_them = true;  ///< False where they are an earlier run's, and the file has changed since.
};

struct ScriptJob {
  Composition composition;
  ScriptPlan plan;
  Words options;  ///< For its scheduler: those of its directives, and then the user's.
  bool opens_workspace = false;
  std::string submitted_text;  ///< Where that is to be submitted from the script's own place in the workspace.
};

/// Writes nothing. The scheduler gets the user's own file wherever it can take that, since scripts ask it for their
/// path.
ScriptJob compose_script(const ScriptOptions& options, const ScriptFile& file, const Site& site,
                         const Booking& booking);

}  // namespace launch
