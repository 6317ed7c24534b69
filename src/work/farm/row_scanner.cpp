#include "work/farm/row_scanner.hpp"
#include <csv.h>
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {

RowScanner::RowScanner(char separator, Quotes quotes, Start start, Take take)
    : parser_(std::make_unique<csv_parser>()),
      take_(std::move(take)),
      row_{.offset = start.offset, .line = start.line},
      next_line_(start.line) {
  csv_init(parser_.get(), quotes == Quotes::strict ? CSV_STRICT : 0);
  csv_set_delim(parser_.get(), separator);
}

RowScanner::~RowScanner() { csv_free(parser_.get()); }

/// libcsv does not say where a row ends, so it gets one line at a time.
void RowScanner::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto* end = std::find_if(bytes.begin(), bytes.end(), [](char c) { return c == '\n' || c == '\r'; });
    const std::size_t size = end - bytes.begin() + (end == bytes.end() ? 0 : 1);
    add_piece(bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
}

void RowScanner::finish() {
  add("\n");
  if (held_.empty()) return;
  throw Error(fmt::format("line {} opens a quote that is never closed", row_.line), "close it, or remove it");
}

void RowScanner::add_piece(std::string_view piece) {
  if (held_.size() + piece.size() > limits::task_line_bytes) {
    throw Error(fmt::format("the row of line {} is longer than {} bytes", row_.line, limits::task_line_bytes),
                "close any open quote, and put long values in files");
  }
  const auto add_cell = [](void* cell, std::size_t size, void* self) {
    static_cast<RowScanner*>(self)->row_.cells.emplace_back(size == 0 ? "" : static_cast<const char*>(cell), size);
  };
  const auto note_end = [](int /*byte*/, void* self) { static_cast<RowScanner*>(self)->has_row_ended_ = true; };
  if (csv_parse(parser_.get(), piece.data(), piece.size(), add_cell, note_end, this) != piece.size()) {
    throw Error(fmt::format("line {} has a quote inside a value", next_line_),
                R"(put the whole value in quotes, and write each of its own twice: "5"" disk")");
  }
  held_ += piece;
  const bool ends_crlf = piece == "\n" && last_byte_ == '\r';
  last_byte_ = piece.back();
  if (last_byte_ != '\n' && last_byte_ != '\r') return;
  if (!ends_crlf) ++next_line_;
  if (!has_row_ended_ && !trim(held_).empty()) return;

  const bool is_empty =
      std::all_of(row_.cells.begin(), row_.cells.end(), [](const auto& cell) { return trim(cell).empty(); });
  if (!is_empty) {
    row_.text = std::string_view(held_).substr(0, held_.size() - 1);
    take_(row_);
  }
  if (!ends_crlf) row_.follows_gap = is_empty;
  end_row();
}

void RowScanner::end_row() {
  row_.offset += size_of(held_);
  row_.line = next_line_;
  row_.cells.clear();
  held_.clear();
  has_row_ended_ = false;
}

Words cells_of_row(std::string_view text, char separator) {
  Words cells;
  RowScanner scanner(separator, RowScanner::Quotes::strict, {}, [&](const SheetRow& row) { cells = row.cells; });
  scanner.add(text);
  scanner.finish();
  return cells;
}

}  // namespace launch
