#pragma once

#include "launch/compose/layout.hpp"
#include "launch/model/run_shape.hpp"

namespace launch {

RunShape shape_of(const Target& target, const Layout& layout, const Job& job);

}  // namespace launch
