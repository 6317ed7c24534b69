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
  int cells = 0;  ///< With those that have no name.
};

/// The header is the row that names most of `tokens`. That tells it from a title above it, and tells the separator.
/// Failing that, it is the first of the widest rows. A name that differs from a token only in case is spelt as the
/// token. `head` is the file's beginning. Throws Error where there is no row, or rows that may be tasks stand above the
/// header.
SheetHeader find_header(std::string_view head, const Words& tokens);

/// Whether a row is just a heading such as [Data], as in the sheets of sequencers.
bool starts_section(const Words& cells);

}  // namespace launch
