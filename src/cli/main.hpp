#pragma once

#include "base/text.hpp"

namespace launch {

/// All of the program: `argv` includes its name. Prints any Error, and returns the exit status.
int run_command_line(const Words& argv);

}  // namespace launch
