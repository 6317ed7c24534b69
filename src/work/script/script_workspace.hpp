// A batch script has no driver to fill its workspace as it starts, and filling it at submission would show the job the
// data of hours ago. So a script with a snapshot gets one more line, which does that.

#pragma once

#include "work/script/script_job.hpp"
#include "work/script/script_text.hpp"

namespace launch {

constexpr const char* open_workspace_word = "open-workspace";

/// The script with that line before its first command. `binary` is a launch that the nodes can run, and `path` is the
/// script's own in the workspace. Throws Error where it is no shell script.
std::string with_opening_line(const ScriptText& script, const std::string& binary, const std::string& path,
                              const Site& site, const AwaitedRuns& awaited);

/// Leaves in the workspace just what the scheduler needs: the script as it is to be submitted, and the directories that
/// it starts in and writes its logs to.
void prepare_workspace_for(const ScriptJob& job, const std::string& path);

/// What that line runs.
std::optional<int> open_workspace_verb(const Words& words);

}  // namespace launch
