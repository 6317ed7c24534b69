#pragma once

#include <optional>
#include <string>
#include "work/farm/farm.hpp"
#include "work/farm/row_scanner.hpp"
#include "work/farm/sheet_rows.hpp"
#include "work/farm/value_samples.hpp"

namespace launch {

/// Reads a sample sheet once, as it comes. It finds the separator and the header, and checks each row.
class SheetCheck {
 public:
  /// `command` has the text in which tokens are filled in, and `others` the names that the run defines otherwise.
  SheetCheck(std::string command, Words others) : command_(std::move(command)), others_(std::move(others)) {}

  /// Both throw Error, with the line and the cause.
  void add(std::string_view bytes);
  void finish();

  const Sheet& sheet() const { return sheet_; }
  int rows() const { return rows_; }
  /// Between them, they have every character of each column that the command uses.
  TaskValues samples() const { return samples_.values(); }
  const Words& warnings() const { return warnings_; }

 private:
  void start();
  /// Returns the columns whose tokens the command has.
  std::vector<int> check_names(std::int64_t line) const;
  void add_row(const SheetRow& row);

  std::string command_;
  Words others_;
  std::string head_;
  std::optional<RowScanner> scanner_;
  Sheet sheet_;
  std::optional<RowCheck> row_check_;
  int rows_ = 0;
  ValueSamples samples_;
  Words warnings_;
};

}  // namespace launch
