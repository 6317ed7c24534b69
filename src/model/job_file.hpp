#pragma once

#include "model/job.hpp"

/// A Job as the file that its driver reads. People read it too, in a dry run, so its lines are words as a shell quotes
/// them; and unlike JSON those hold any bytes.
namespace launch {

constexpr const char* job_file_name = "steps";
/// Its first word, which names the format.
constexpr const char* job_file_format = "launch-job-2";

/// All but the run directory, which the file is in.
std::string job_file_text(const Job& job);
/// Throws Error for a damaged file, or one of another format.
Job parse_job_file(std::string_view text, const std::string& run_directory);

}  // namespace launch
