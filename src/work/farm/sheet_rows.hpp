#pragma once

#include <map>
#include <string>
#include <vector>
#include "work/farm/sheet_header.hpp"

namespace launch {

/// Refuses the rows of a sheet that are no tasks, or that could be misread. It gets them in order.
class RowCheck {
 public:
  /// `used` are the columns whose tokens the command has. There is at least one.
  RowCheck(SheetHeader header, std::vector<int> used) : header_(std::move(header)), used_(std::move(used)) {}

  /// Both throw Error, with the line and the cause.
  void add(const SheetRow& row);
  /// Returns warnings about rows that run, though that may not be meant.
  Words finish() const;

  const std::vector<int>& used() const { return used_; }

 private:
  void check_length(const SheetRow& row) const;
  void check_is_task(const SheetRow& row) const;
  void check_value(const SheetRow& row, int column);
  void check_units(const SheetRow& second) const;
  bool names_columns(const Words& cells) const;

  SheetHeader header_;
  std::vector<int> used_;
  int rows_ = 0;
  SheetRow first_;                              ///< Without its text.
  std::int64_t total_line_ = 0;                 ///< That of the latest row, if it looks like a sum of the others.
  std::map<std::string, std::int64_t> doubts_;  ///< What is odd, and the first line that has it.
};

/// Throws Error unless `text`, which is in that line, is UTF-8 without NUL bytes.
void require_utf8(std::string_view text, std::int64_t line);

}  // namespace launch
