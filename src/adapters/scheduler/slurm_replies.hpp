#pragma once

#include "adapters/scheduler/scheduler.hpp"

/// What squeue and sacct print, in each of the forms that slurm.cpp asks for.
namespace launch {

JobReports parse_squeue(const std::string& output);
JobReports parse_sacct(const std::string& output);
std::optional<JobReport> parse_slurm_verdict(const std::string& output, const std::string& id);

}  // namespace launch
