#pragma once

#include "settings/request.hpp"
#include "settings/settings.hpp"

namespace launch {

/// What a rerun takes over from the run before it. It travels as Invocation::carried.
struct EarlierWork {
  bool only_failed = false;
  std::string skipped;    ///< The tasks that are done, as "FIRST-LAST" on each line.
  std::string directory;  ///< Of that run, where the list has changed, so that `skipped` has yet to be found.

  std::string text() const;
  static EarlierWork parse(std::string_view text);
};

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
  EarlierWork earlier;

  /// The setting that makes the tasks, for messages.
  const char* source() const {
    if (file.empty()) return "grid";
    return is_table ? "table" : "tasks";
  }
};

std::vector<Setting> farm_settings();
TaskOptions task_options_of(const Request& request);

}  // namespace launch
