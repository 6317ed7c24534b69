#include "work/farm/sheet.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "base/unicode.hpp"
#include "model/tokens.hpp"
#include "work/farm/sheet_header.hpp"

namespace launch {

namespace {

/// The NAME of each %%NAME%% that `text` may hold. A column's name may be any text, so some of these are no tokens.
Words possible_tokens(std::string_view text) {
  Words names;
  for (auto at = text.find("%%"); at != std::string_view::npos; at = text.find("%%", at + 1)) {
    const std::size_t end = text.find("%%", at + 2);
    if (end == std::string_view::npos) break;
    const std::string name(text.substr(at + 2, end - at - 2));
    const bool may_be_name = !name.empty() && trim(name) == name && !contains(name, "\n") && !name.starts_with(':');
    if (may_be_name && !contains(names, name)) names.push_back(name);
  }
  return names;
}

void refuse_other_formats(std::string_view head) {
  const char* way_out = "save it as CSV UTF-8";
  if (head.starts_with("PK\3\4") || head.starts_with("\xD0\xCF\x11\xE0"))
    throw Error("it is a workbook, and not text", way_out);
  if (head.find('\0') != std::string_view::npos)
    throw Error("it has NUL bytes, so it is UTF-16, or is not text", way_out);
}

void require_utf8(std::string_view text, std::int64_t line) {
  const auto is_odd = [](char c) { return c == 0 || static_cast<unsigned char>(c) > 127; };
  if (std::none_of(text.begin(), text.end(), is_odd)) return;
  while (!text.empty()) {
    if (take_character(text).value_or(0) != 0) continue;
    throw Error(fmt::format("line {} is not text in UTF-8", line), "save the file as CSV UTF-8");
  }
}

bool has_decimal_comma(std::string_view value) {
  if (value.starts_with('-')) value.remove_prefix(1);
  const auto [whole, rest] = split_once(value, ',');
  return decimal(replace_all(whole, ".", "")) && decimal(rest.substr(0, rest.find_first_of("eE% ")));
}

/// Empty where none is near.
std::string nearest_column(const std::string& token, const Words& columns) {
  Words lowered;
  for (const std::string& name : columns) lowered.push_back(lower_case(name));
  const std::string* nearest = nearest_choice(token, lowered);
  return nearest == nullptr ? "" : columns[nearest - lowered.data()];
}

std::string tokens_text(const Words& columns) {
  constexpr int most_shown = 12;
  Words tokens;
  for (int at = 0; at < std::min(most_shown, size_of(columns)); ++at) tokens.push_back(token_for(columns[at]));
  return "its columns give " + join(tokens, ", ") + (size_of(columns) > most_shown ? " and more" : "");
}

/// `defined` has the columns too.
void refuse_unknown_columns(const std::string& command, const Words& columns, const Words& defined, std::int64_t line) {
  TaskValues blanks;
  for (const std::string& name : defined) blanks.emplace_back(name, "\n");
  const std::string rest = with_values(command, blanks);
  const Words sure = undefined_tokens(rest, {});
  for (const std::string& token : possible_tokens(rest)) {
    const std::string nearest = nearest_column(token, columns);
    const bool is_misspelt_text = !nearest.empty() && !is_variable_name(token) && token.size() > 2;
    // A launch inside the task may fill it in. The check of all tokens knows.
    if (!is_misspelt_text && (!contains(sure, token) || (nearest.empty() && contains(command, "launch ")))) continue;
    throw Error(
        fmt::format("the header in line {} has no column {}", line, in_quotes(token)),
        (nearest.empty() ? "" : fmt::format("did you mean {}?\n  ", token_for(nearest))) + tokens_text(columns));
  }
}

}  // namespace

void SheetCheck::add(std::string_view bytes) {
  constexpr std::size_t head_bytes = 256 << 10;
  if (scanner_) return scanner_->add(bytes);
  head_ += bytes;
  if (head_.size() >= head_bytes) start();
}

void SheetCheck::finish() {
  if (!scanner_) start();
  scanner_->finish();
  if (rows_ == 0) throw Error("it has no rows below its header", "write a row for each task");
}

void SheetCheck::start() {
  refuse_other_formats(head_);
  Words tokens = possible_tokens(command_);
  std::erase_if(tokens, [&](const std::string& name) { return contains(others_, name); });
  const SheetHeader header = find_header(head_, tokens);
  require_utf8(join(header.names, " "), header.line);
  sheet_ = {header.separator, std::min<std::int64_t>(header.end, size_of(head_)), header.names};
  check_names(header.line);
  if (header.title_rows > 0) {
    notes_.push_back(
        fmt::format("the table's header is in line {}, and what stands above it is left out", header.line));
  }
  // Its bytes start with the header's line end.
  const std::string_view above = std::string_view(head_).substr(0, sheet_.rows_offset);
  const auto lines_above = std::count(above.begin(), above.end(), contains(above, "\n") ? '\n' : '\r');
  scanner_.emplace(sheet_.separator, RowScanner::Quotes::strict, RowScanner::Start{sheet_.rows_offset, lines_above + 1},
                   [this](const SheetRow& row) { check_row(row); });
  scanner_->add(std::string_view(head_).substr(sheet_.rows_offset));
}

void SheetCheck::check_names(std::int64_t line) {
  Words named;
  for (int column = 0; column < size_of(sheet_.columns); ++column) {
    const std::string& name = sheet_.columns[column];
    if (name.empty()) continue;
    if (contains(named, name)) {
      throw Error(fmt::format("the header in line {} has two columns called {}", line, in_quotes(name)), "rename one");
    }
    named.push_back(name);
    if (!contains(command_, token_for(name))) continue;
    if (contains(others_, name)) {
      throw Error(fmt::format("{} would stand both for the column in line {} and for a value of launch's or of --grid",
                              token_for(name), line),
                  "rename the column");
    }
    used_.push_back(column);
  }
  Words defined = others_;
  append(defined, named);
  refuse_unknown_columns(command_, named, defined, line);
  if (!used_.empty()) return;
  throw Error("no argument has the token of a column, so every row would run the same", tokens_text(named));
}

void SheetCheck::check_row(const SheetRow& row) {
  require_utf8(row.text, row.line);
  const Words& cells = row.cells;
  const int width = size_of(sheet_.columns);
  const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
  if (size_of(cells) < width || std::any_of(cells.begin() + width, cells.end(), is_filled)) {
    const char* way_out = size_of(cells) > width
                              ? "put quotes around a value that holds the separator, and name each column"
                              : "give each column a value, or remove the line if it is a note";
    throw Error(fmt::format("line {} has {}, and the header has {}", row.line, count_of(size_of(cells), "value"),
                            count_of(width, "column")),
                way_out);
  }
  if (std::none_of(used_.begin(), used_.end(), [&](int column) { return is_filled(cells[column]); })) {
    throw Error(fmt::format("line {} has no value for {}", row.line, token_for(sheet_.columns[used_.front()])),
                "fill it in, or remove the line");
  }
  const auto repeats_name = [&](int column) {
    return replace_all(cells[column], "\xEF\xBB\xBF", "") == sheet_.columns[column];
  };
  if (std::all_of(used_.begin(), used_.end(), repeats_name)) {
    throw Error(fmt::format("line {} repeats the header", row.line), "keep one header, at the top");
  }
  for (const int column : used_) {
    check_value(row, column);
    samples_.add(sheet_.columns[column], cells[column]);
  }
  rows_ = checked_task_count(rows_ + 1);
}

/// Spreadsheets write semicolons where numbers have a decimal comma, and few programs read those.
void SheetCheck::check_value(const SheetRow& row, int column) const {
  const std::string& value = row.cells[column];
  if (sheet_.separator != ';' || !has_decimal_comma(value) || contains(row.text, '"' + value + '"')) return;
  throw Error(fmt::format("line {}: {} in column {} may be a number with a decimal comma", row.line, in_quotes(value),
                          in_quotes(sheet_.columns[column])),
              "write it with a point; or put it in quotes, if the program is to get the comma");
}

}  // namespace launch
