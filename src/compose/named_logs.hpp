#pragma once

#include <string>
#include "model/job_request.hpp"

namespace launch {

/// Those of `request`, with absolute paths. Refuses a name under which the tasks of an array would all write one file.
NamedLogs named_logs_of(const JobRequest& request, bool is_array, const std::string& working_directory);

}  // namespace launch
