#pragma once

#include "settings/request.hpp"
#include "settings/settings.hpp"

namespace launch {

/// What the user asked of a farm. 0 and empty mean "not asked".
struct TaskOptions {
  std::string file;       ///< "-" for our standard input.
  bool is_table = false;  ///< `file` is a sheet, and not a list of lines.
  Words grid;             ///< NAME=LIST for each axis.
  bool is_shell = false;  ///< Each line of the file is a command.
  int ranks = 1;
  int seconds = 0;
  int retries = 0;
  int stop_after = 0;
  std::string skipped;  ///< The tasks that an earlier run has done, as "FIRST-LAST" on each line.

  /// The setting that makes the tasks, for messages.
  const char* source() const {
    if (file.empty()) return "grid";
    return is_table ? "table" : "tasks";
  }
};

std::vector<Setting> farm_settings();
TaskOptions task_options_of(const Request& request);

}  // namespace launch
