#pragma once

#include <string>
#include "cli/command_line.hpp"

namespace launch {

/// As LookUp, from this machine's files. A batch script is one that has a line like a directive, for any scheduler.
Named what_it_names(const std::string& word);

}  // namespace launch
