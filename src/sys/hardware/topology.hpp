#pragma once

#include <string>

#include "model/node.hpp"

namespace launch {

/// What hwloc sees of this machine. With `with_io`, which is slow, that includes GPUs as PCI devices.
Node load_live_topology(const std::string& root, bool with_io);

}  // namespace launch
