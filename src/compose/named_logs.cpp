#include "compose/named_logs.hpp"
#include <fmt/core.h>
#include "base/error.hpp"
#include "model/snapshot_paths.hpp"

namespace launch {

NamedLogs named_logs_of(const JobRequest& request, bool is_array, const std::string& working_directory) {
  const auto settled = [&](const char* setting, const std::string& pattern) {
    if (pattern.empty() || pattern == "/dev/null") return pattern;
    if (is_array && !tells_tasks_apart(pattern)) {
      throw Error(fmt::format("{}: all tasks of the array would write {}, and overwrite each other",
                              request.origin_of(setting), in_quotes(pattern)),
                  "put %a in the name, as in logs/%A_%a.out");
    }
    if (!is_array && !request.traits.tokens.empty() && request.was_typed(setting) &&
        contains(log_letters(pattern), "a")) {
      throw Error(fmt::format("{}: %a is for an array, and all the tasks of this run write one log",
                              request.origin_of(setting)),
                  "have each task write its own, as in sh -c './app >out.$LAUNCH_TASK'; or use launch logs --task N");
    }
    return pattern.starts_with('/') ? pattern : literal_log_pattern(live_path(working_directory)) + "/" + pattern;
  };
  const NamedLogs& asked = request.output.logs;
  return {settled("output", asked.output), settled("error", asked.errors), asked.appends};
}

}  // namespace launch
