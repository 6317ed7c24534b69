#pragma once

#include "launch/model/job.hpp"

namespace launch {

/// job.sh: changes directory, runs the set-up, and becomes `driver`, a launch binary.
std::string script_text(const Job& job, const Words& setup, const std::string& driver);

}  // namespace launch
