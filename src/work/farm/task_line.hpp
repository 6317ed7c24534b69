#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

/// How bash runs a line of a task file, so that the line succeeds only if all of its work did.
namespace launch {

/// Names the token in `line_command` that stands for `line_script`.
constexpr const char* line_name = "TASK_LINE";

/// The program of a farm whose lines are commands. `program` is the user's: none, or bash with %%VALUE%% as its whole
/// text. Empty for any other.
Words line_command(const Words& program = {});

/// Bash text that does what `line` does at a prompt with pipefail set, with two differences:
/// - A stage of a pipe that dies of SIGPIPE, because a later stage has read enough, has not failed if it only prints.
///   Any other ends the line with status 141.
/// - Its background jobs are waited for, and the first that fails gives its status to a line that had succeeded.
/// A line with neither pipes nor background jobs comes back as it is.
std::string line_script(std::string_view line);

/// Whether `line` starts background jobs and has a kill, itself or in the text of an inner shell.
bool may_kill_own_job(std::string_view line);

}  // namespace launch
