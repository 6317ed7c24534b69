#pragma once

#include "base/command.hpp"

namespace launch {

/// Tells Level Zero whether a GPU is a card or one of its tiles.
constexpr const char* hierarchy_variable = "ZE_FLAT_DEVICE_HIERARCHY";

/// Whether each tile of an Intel card counts as a GPU under these variables.
///
/// Without the hierarchy variable Level Zero counts tiles, so a mask such as "2,3" names tiles. Where there is no mask
/// either, or it has the CARD.TILE form that only COMPOSITE takes, we count cards.
bool counts_tiles(const Environment& environment);

}  // namespace launch
