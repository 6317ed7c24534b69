// What a request says of the code that it runs.

#pragma once

#include "settings/request.hpp"
#include "snapshot/live_code.hpp"

namespace launch {

/// The absolute live paths that the request's words and settings may name.
Words paths_named_in(const Request& request, const std::string& working_directory);

/// Where the job is to run.
enum class RunsOn { this_machine, another_machine };

/// The project of our working directory, with the programs that the request names. Throws Error where it is too large,
/// or the job would run its live code all the same.
/// `trim` may first take files out of it.
Project project_for(const Request& request, RunsOn where, const std::function<void(Project&)>& trim = {});

}  // namespace launch
