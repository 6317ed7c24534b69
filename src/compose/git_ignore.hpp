#pragma once

#include <string>

#include "model/job.hpp"

namespace launch {

/// For the run's directory. It names each file of ours that this run can have, so that results beside them still show.
std::string ignore_file_text(const Composition& composition, bool is_tuning);

}  // namespace launch
