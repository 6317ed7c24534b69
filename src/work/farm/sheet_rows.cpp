#include "work/farm/sheet_rows.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "base/unicode.hpp"
#include "base/units.hpp"
#include "model/tokens.hpp"

namespace launch {

namespace {

bool has_decimal_comma(std::string_view value) {
  if (value.starts_with('-')) value.remove_prefix(1);
  const auto [whole, rest] = split_once(value, ',');
  return decimal(replace_all(whole, ".", "")) && decimal(rest.substr(0, rest.find_first_of("eE% ")));
}

bool is_filled(const std::string& cell) { return !cell.empty(); }

bool is_number_cell(std::string_view cell) { return fraction(cell.substr(cell.starts_with('-') ? 1 : 0)).has_value(); }

/// As a row of units has in the column that names the samples.
bool is_placeholder(const std::string& cell) { return cell.empty() || cell == "-" || cell.find_first_of("([#") == 0; }

/// A method may be called sum or mean too, but then its row has all its values.
bool looks_like_total(const Words& cells, int width) {
  const std::string label = lower_case(*std::find_if(cells.begin(), cells.end(), is_filled));
  if (label == "grand total" || label.starts_with("total:")) return true;
  static const Words labels = {"total", "totals", "sum", "mean", "average"};
  const bool has_gaps = !std::all_of(cells.begin(), cells.begin() + width, is_filled);
  return contains(labels, label) && (has_gaps || cells.front() == "Total" || cells.front() == "TOTAL");
}

}  // namespace

void require_utf8(std::string_view text, std::int64_t line) {
  const auto is_odd = [](char c) { return c == 0 || static_cast<unsigned char>(c) > 127; };
  if (std::none_of(text.begin(), text.end(), is_odd)) return;
  while (!text.empty()) {
    if (take_character(text).value_or(0) != 0) continue;
    throw Error(fmt::format("line {} is not text in UTF-8", line), "save the file as CSV UTF-8");
  }
}

void RowCheck::add(const SheetRow& row) {
  require_utf8(row.text, row.line);
  check_length(row);
  check_is_task(row);
  for (const int column : used_) check_value(row, column);
  if (row.text.starts_with('#')) doubts_.try_emplace("starts with #, and is a task all the same", row.line);
  total_line_ = looks_like_total(row.cells, size_of(header_.names)) ? row.line : 0;
  if (rows_ == 0) first_ = {.cells = row.cells, .line = row.line};
  if (++rows_ == 2) check_units(row);
}

Words RowCheck::finish() const {
  if (total_line_ != 0 && rows_ > 1) {
    throw Error(fmt::format("line {} may be a total of the rows above it", total_line_),
                "remove it; if it is a task, move it up");
  }
  Words warnings;
  for (const auto& [doubt, line] : doubts_) warnings.push_back(fmt::format("line {} of the table {}", line, doubt));
  return warnings;
}

void RowCheck::check_length(const SheetRow& row) const {
  const Words& cells = row.cells;
  const int width = size_of(header_.names);
  const bool is_long = size_of(cells) > header_.cells;
  if (size_of(cells) >= width && !is_long && std::none_of(cells.begin() + width, cells.end(), is_filled)) return;

  std::string way_out = "give each column a value, or remove the line if it is a note";
  if (size_of(cells) > width) way_out = "name each column, and put quotes around a value that holds the separator";
  if (rows_ == 0 && size_of(cells) == header_.cells + 1) way_out += "; R's write.table needs row.names=FALSE";
  throw Error(fmt::format("line {} has {}, and the header has {}", row.line, count_of(size_of(cells), "value"),
                          count_of(width, "column")),
              way_out);
}

/// In any case and order, as the header of a second file that was appended may.
bool RowCheck::names_columns(const Words& cells) const {
  const auto is_name = [&](const std::string& cell) {
    const std::string text = lower_case(std::string_view(cell).substr(cell.starts_with("\xEF\xBB\xBF") ? 3 : 0));
    const auto is_same = [&](const std::string& name) {
      return name.size() == text.size() && lower_case(name) == text;
    };
    return cell.empty() || std::any_of(header_.names.begin(), header_.names.end(), is_same);
  };
  const auto has_own_name = [&](int column) { return cells[column] == header_.names[column]; };
  return std::all_of(cells.begin(), cells.end(), is_name) || std::all_of(used_.begin(), used_.end(), has_own_name);
}

void RowCheck::check_is_task(const SheetRow& row) const {
  const Words& cells = row.cells;
  const auto refuse = [&](const std::string& fact, const char* way_out) {
    throw Error(fmt::format("line {} {}", row.line, fact), way_out);
  };
  if (starts_section(cells)) refuse("starts another section, " + cells.front(), "keep just one table in the file");
  if (std::none_of(used_.begin(), used_.end(), [&](int column) { return is_filled(cells[column]); })) {
    refuse("has no value for " + token_for(header_.names[used_.front()]), "fill it in, or remove the line");
  }
  if (names_columns(cells)) refuse("repeats the header", "keep one header, at the top");
  const bool is_lone_text = header_.names.size() > 1 && std::count_if(cells.begin(), cells.end(), is_filled) == 1;
  if (is_lone_text && row.follows_gap && rows_ > 0) {
    refuse("has one value below an empty row, and may be a note", "remove it; if it is a task, remove the empty row");
  }
}

/// Spreadsheets write semicolons where numbers have a decimal comma, and few programs read those. Between tabs, 0,1 is
/// as likely to be a list.
void RowCheck::check_value(const SheetRow& row, int column) {
  const std::string& value = row.cells[column];
  const std::string& name = header_.names[column];
  if (value.empty()) doubts_.try_emplace("is the first that leaves " + token_for(name) + " empty", row.line);
  if (!contains(value, ",") || !has_decimal_comma(value) || contains(row.text, '"' + value + '"')) return;
  if (header_.separator != ';') {
    doubts_.try_emplace("has a number with a comma, which the program gets as it is", row.line);
    return;
  }
  throw Error(fmt::format("line {}: {} in column {} may be a number with a decimal comma", row.line, in_quotes(value),
                          in_quotes(name)),
              "write it with a point; or put it in quotes, if the program is to get the comma");
}

/// A row of units names no sample, and has text where the next has a number.
void RowCheck::check_units(const SheetRow& second) const {
  const Words& names = header_.names;
  const auto first_named = std::find_if(names.begin(), names.end(), is_filled) - names.begin();
  if (!is_placeholder(first_.cells[first_named]) || is_placeholder(second.cells[first_named])) return;
  for (std::size_t column = 0; column < names.size(); ++column) {
    const std::string& cell = first_.cells[column];
    if (cell.empty() || is_number_cell(cell) || !is_number_cell(second.cells[column])) continue;
    throw Error(
        fmt::format("line {} may hold units: it has {} where the next row has a number", first_.line, in_quotes(cell)),
        "remove it; if it is a task, move it down");
  }
}

}  // namespace launch
