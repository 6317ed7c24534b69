#pragma once

#include <string>

#include "model/job.hpp"

namespace launch {

/// For the run's directory. It names each file of ours that this run can have, so that results beside them still show.
std::string ignore_file_text(const Composition& composition);

/// Patterns for what a driver writes in `directory`, which is empty or ends with a slash.
Words attempt_patterns(const std::string& directory, bool has_streams, bool has_hosts, int steps);

}  // namespace launch
