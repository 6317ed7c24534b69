#pragma once

#include <string>
#include "work/farm/row_scanner.hpp"

namespace launch {

struct SheetHeader {
  char separator = ',';
  Words names;  ///< Up to the last column that has one.
  std::int64_t line = 0;
  std::int64_t end = 0;  ///< The offset of its line end.
  int title_rows = 0;
};

/// The header is the row that names most of `tokens`. That tells it from a title above it, and tells the separator.
/// Failing that, it is the first of the widest rows. `head` is the file's beginning.
/// Throws Error where there is no row, or rows that may be tasks stand above the header.
SheetHeader find_header(std::string_view head, const Words& tokens);

}  // namespace launch
