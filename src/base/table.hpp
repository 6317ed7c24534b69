#pragma once

#include <string>
#include <vector>

#include "base/id_set.hpp"
#include "base/text.hpp"

namespace launch {

/// Aligned columns. A column in which no row but the first has anything is left out. Where the table would be wider
/// than `width`, unless that is 0, its widest cells continue on further lines.
std::string table_text(const std::vector<Words>& rows, int width = 0);

/// `text` in lines of at most `width`, broken after commas and at spaces.
Words wrap_text(std::string_view text, int width);

/// As IdSet::to_string, but with "0-24:4" for every fourth number where that is shorter.
std::string compact_text(const IdSet& ids);

}  // namespace launch
