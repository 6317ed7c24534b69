#pragma once

#include <string>

namespace launch {

/// The kinds of place that a setting can come from, weakest first.
enum class Source { profile, config_file, old_script, old_variable, variable, flag };

struct Origin {
  Source source = Source::flag;
  std::string text;  ///< For messages, such as "--time" or "TIMELIMIT in the environment".
};

}  // namespace launch
