#pragma once

#include "model/job_request.hpp"

namespace launch {

/// Stands in place of SPEC for `launch together`, whose words then stand in place of the program.
constexpr const char* together_word = "together";

/// Reads "SPEC [OPTIONS] PROGRAM... : SPEC ..." into `request`, which has the settings of the whole job.
void read_parts(JobRequest& request, const Words& words);

}  // namespace launch
