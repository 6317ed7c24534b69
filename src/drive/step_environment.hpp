#pragma once

#include "model/job.hpp"

namespace launch {

/// Gives this process the directory and the variables that all of the job's steps inherit. `group` is the job's seat.
void enter_job(const Job& job, const Blanks& blanks, int group);

}  // namespace launch
