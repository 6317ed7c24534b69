// A config file travels with the code, so its `on` may name the very machine that reads it.

#pragma once

#include "base/command.hpp"

namespace launch {

/// Remembers that the machine `sender` reaches this one as `host`.
void remember_own_name(const std::string& host, const std::string& sender, const Environment& environment);

/// Whether another machine has done so.
bool was_reached_as(const std::string& host, const Environment& environment);

/// Whether `host`, a destination of ssh, is known to be this machine.
bool is_own_name(const std::string& host, const Environment& environment);

}  // namespace launch
