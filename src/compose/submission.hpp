#pragma once

#include "compose/layout.hpp"

namespace launch {

/// What to ask the scheduler for, but for the run directory. Refuses what the queue cannot take, naming one that can.
Submission submission_for(const Target& target, const Layout& layout, Words& warnings);

/// One line on what is asked for, and the most that it can cost.
std::string describe(const Submission& submission, const Target& target);

/// The job's name: the user's, or its program's in a form that every scheduler takes.
std::string job_name_of(const JobRequest& request);

}  // namespace launch
