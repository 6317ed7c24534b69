#pragma once

#include <string>
#include "record/record.hpp"

namespace launch {

/// Directories of the run's. Each holds one file, which has the script's own name, since schedulers name a job after
/// that.
namespace script_file {
constexpr const char* copy = "script";          ///< Byte for byte.
constexpr const char* submitted = "submitted";  ///< Where the scheduler could not take it as it was.
constexpr const char* wrapper = "wrapper";      ///< See BatchScripts::needs_wrapper.
}  // namespace script_file

/// Says where the scheduler writes the script's output.
constexpr const char* script_logs_file = "script-logs";

/// The file in one of those directories.
inline std::string script_path(const Record& record, const char* directory) {
  return record.directory + "/" + directory + "/" + base_name(record.program.at(0));
}

}  // namespace launch
