#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include "base/text.hpp"

struct csv_parser;

namespace launch {

/// A row of a sheet that has something in it.
struct SheetRow {
  std::string_view text;  ///< As it stands in the file, without its line end.
  Words cells;
  std::int64_t offset = 0;
  std::int64_t line = 1;
  bool follows_gap = false;  ///< An empty row stands before it.
};

/// Finds the rows in the bytes of a CSV or TSV file, with libcsv. Takes any line ends. Throws Error, with the line, for
/// a row that no program could be given.
class RowScanner {
 public:
  using Take = std::function<void(const SheetRow& row)>;
  /// Where the bytes start in their file.
  struct Start {
    std::int64_t offset = 0;
    std::int64_t line = 1;
  };
  enum class Quotes {
    strict,  ///< A quote in the wrong place is refused, since it could join rows.
    loose
  };

  RowScanner(char separator, Quotes quotes, Start start, Take take);
  RowScanner(const RowScanner&) = delete;
  RowScanner& operator=(const RowScanner&) = delete;
  ~RowScanner();

  void add(std::string_view bytes);
  /// The last row need not have a line end.
  void finish();

 private:
  void add_piece(std::string_view piece);
  void end_row();

  std::unique_ptr<::csv_parser> parser_;
  Take take_;
  SheetRow row_;
  std::string held_;
  std::int64_t next_line_;
  bool has_row_ended_ = false;
  char last_byte_ = 0;
};

/// Of one row's `text`.
Words cells_of_row(std::string_view text, char separator);

}  // namespace launch
