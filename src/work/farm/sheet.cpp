#include "work/farm/sheet.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <cctype>
#include "base/command.hpp"
#include "base/error.hpp"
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

/// Such as "read 1" or "file (R1)", and not what stands between two %% of a date's format or of shell text.
bool looks_like_column(const std::string& token) {
  const auto is_letter = [](unsigned char c) { return c > 127 || std::isalpha(c) != 0; };
  const bool ends_word = is_letter(token.back()) || contains("0123456789)]", token.substr(token.size() - 1));
  return token.size() > 2 && is_letter(token.front()) && ends_word &&
         token.find_first_of("${}\"';|\\") == std::string::npos;
}

/// `defined` has the columns too.
void refuse_unknown_columns(const std::string& command, const Words& columns, const Words& defined, std::int64_t line) {
  TaskValues blanks;
  for (const std::string& name : defined) blanks.emplace_back(name, "\n");
  const std::string rest = with_values(command, blanks);
  const Words sure = undefined_tokens(rest, {});
  for (const std::string& token : possible_tokens(rest)) {
    const std::string nearest = nearest_column(token, columns);
    const bool is_misspelt_text = !is_variable_name(token) && looks_like_column(token);
    // A launch inside the task may fill it in. The check of all tokens knows.
    if (!is_misspelt_text && (!contains(sure, token) || (nearest.empty() && contains(command, "launch ")))) continue;
    if (columns.size() == 1 && contains(split_on_space(replace_all(columns.front(), "\"", " ")), token)) {
      throw Error(fmt::format("the header in line {} has spaces between its columns", line),
                  "separate them with commas or tabs");
    }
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
  append(warnings_, row_check_->finish());
}

void SheetCheck::start() {
  refuse_other_formats(head_);
  Words tokens = possible_tokens(command_);
  std::erase_if(tokens, [&](const std::string& name) { return contains(others_, name); });
  const SheetHeader header = find_header(head_, tokens);
  require_utf8(join(header.names, " "), header.line);
  sheet_ = {header.separator, std::min<std::int64_t>(header.end, size_of(head_)), header.names};
  row_check_.emplace(header, check_names(header.line));
  if (header.title_rows > 0) {
    warnings_.push_back(fmt::format("the table's header is in line {}; {} above it left out", header.line,
                                    count_of(header.title_rows, "row") + (header.title_rows == 1 ? " is" : " are")));
  }
  // Its bytes start with the header's line end.
  const std::string_view above = std::string_view(head_).substr(0, sheet_.rows_offset);
  const auto lines_above = std::count(above.begin(), above.end(), contains(above, "\n") ? '\n' : '\r');
  scanner_.emplace(sheet_.separator, RowScanner::Quotes::strict, RowScanner::Start{sheet_.rows_offset, lines_above + 1},
                   [this](const SheetRow& row) { add_row(row); });
  scanner_->add(std::string_view(head_).substr(sheet_.rows_offset));
}

std::vector<int> SheetCheck::check_names(std::int64_t line) const {
  std::vector<int> used;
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
    used.push_back(column);
  }
  Words defined = others_;
  append(defined, named);
  refuse_unknown_columns(command_, named, defined, line);
  if (!used.empty()) return used;
  throw Error("no argument has the token of a column, so every row would run the same", tokens_text(named));
}

void SheetCheck::add_row(const SheetRow& row) {
  row_check_->add(row);
  for (const int column : row_check_->used()) samples_.add(sheet_.columns[column], row.cells[column]);
  rows_ = checked_task_count(rows_ + 1);
}

}  // namespace launch
