#pragma once

#include <memory>
#include <string>
#include "model/log_names.hpp"
#include "runs/output.hpp"

namespace launch {

/// The text of script_logs_file. It notes what the files hold now, which is not this job's.
std::string script_logs_text(const NamedLogs& logs, const std::string& job_name);

/// The files that the scheduler writes for the job, or for one task of its array.
std::unique_ptr<RunOutput> script_output(const Record& record, std::optional<int> task);

/// The file of standard output, as far as its name is known, with * for the rest. Empty where there is none.
std::string script_output_path(const Record& record);

}  // namespace launch
