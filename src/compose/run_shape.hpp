#pragma once

#include "compose/layout.hpp"
#include "model/run_shape.hpp"

namespace launch {

RunShape shape_of(const Target& target, const Layout& layout, const Job& job);

}  // namespace launch
