#pragma once

#include "settings/configuration.hpp"

namespace launch {

/// `launch platform capture`: prints a profile of the node that a small job is given.
int capture_platform(Invocation invocation);

}  // namespace launch
