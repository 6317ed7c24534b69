#pragma once

#include "compose/layout.hpp"

namespace launch {

/// The target of one part, on the whole of its nodes.
Target part_target(const Target& target, int part);

/// For a request with parts.
Layout lay_out_together(const Target& target);

}  // namespace launch
