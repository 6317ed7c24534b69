#include "work/farm/sheet_header.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <optional>
#include "base/command.hpp"
#include "base/error.hpp"

namespace launch {

namespace {

constexpr std::size_t most_rows_searched = 100;

struct HeaderCandidate {
  SheetHeader header;
  int matches = 0;
  int filled = 0;  ///< Cells with something in them.
  bool follows_gap = false;
  bool is_comment = false;
  bool is_section = false;
};

/// Some tools write the header as a comment: #sample,file.
Words column_names(Words cells, const Words& tokens) {
  if (cells.front().starts_with('#') && cells.front().size() > 1) cells.front().erase(0, 1);
  for (std::string& cell : cells) cell = join(split_on_space(replace_all(cell, "\xC2\xA0", " ")), " ");
  for (const std::string& token : tokens) {
    const auto is_like = [&](const std::string& name) { return lower_case(name) == lower_case(token); };
    if (contains(cells, token) || std::count_if(cells.begin(), cells.end(), is_like) != 1) continue;
    std::string& name = *std::find_if(cells.begin(), cells.end(), is_like);
    if (!contains(tokens, name)) name = token;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::vector<HeaderCandidate> first_rows(std::string_view head, char separator, const Words& tokens) {
  std::vector<HeaderCandidate> rows;
  const std::int64_t bom = head.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  RowScanner scanner(separator, RowScanner::Quotes::loose, {bom}, [&](const SheetRow& row) {
    // Excel's own hint at the separator.
    const bool is_hint = rows.empty() && lower_case(row.text).starts_with("sep=");
    if (is_hint || rows.size() == most_rows_searched) return;
    HeaderCandidate& found =
        rows.emplace_back(HeaderCandidate{.header = {separator, column_names(row.cells, tokens), row.line,
                                                     row.offset + size_of(row.text), size_of(rows), size_of(row.cells)},
                                          .follows_gap = row.follows_gap,
                                          .is_comment = row.text.starts_with('#'),
                                          .is_section = starts_section(row.cells)});
    const Words& names = found.header.names;
    for (const std::string& token : tokens) found.matches += contains(names, token) ? 1 : 0;
    found.filled = size_of(names) - static_cast<int>(std::count(names.begin(), names.end(), ""));
  });
  try {
    scanner.add(head.substr(bom));
    scanner.finish();
  } catch (const Error&) {
    return rows;  // The head may end inside a row, and this may be the wrong separator.
  }
  return rows;
}

/// A title may be just the name of a column, but a later row that has one is no header.
bool is_better_header(const HeaderCandidate& row, const HeaderCandidate& best) {
  if (row.matches != best.matches) return row.matches > best.matches;
  const bool may_be_title = best.filled == 1 || best.matches == 0 || best.header.separator != row.header.separator;
  return may_be_title && row.filled > best.filled;
}

/// A sheet that was sorted with its header has tasks above that. Some of their cells may be empty.
void check_titles(const std::vector<HeaderCandidate>& rows, const HeaderCandidate& header) {
  bool is_adjacent = true;
  for (int at = header.header.title_rows - 1; at >= 0 && !rows[at].is_section; --at) {
    const HeaderCandidate& row = rows[at];
    is_adjacent = is_adjacent && !rows[at + 1].follows_gap;
    const bool is_full = row.filled == header.filled && (is_adjacent || row.filled > 1);
    const bool may_be_task = is_full || (row.filled > 1 && (is_adjacent || row.matches > 0));
    if (!may_be_task || row.is_comment) continue;
    throw Error(fmt::format("line {} stands above the header in line {}, and may be a title or a task", row.header.line,
                            header.header.line),
                "move the header to the top; if that line is a title, remove it or start it with #");
  }
}

}  // namespace

bool starts_section(const Words& cells) {
  const bool is_alone = std::count(cells.begin(), cells.end(), "") + 1 == size_of(cells);
  const std::string& first = cells.front();
  return is_alone && first.starts_with('[') && first.ends_with(']') &&
         is_variable_name(first.substr(1, first.size() - 2));
}

SheetHeader find_header(std::string_view head, const Words& tokens) {
  std::optional<HeaderCandidate> best;
  for (const char separator : {',', ';', '\t', '|'}) {
    for (const HeaderCandidate& row : first_rows(head, separator, tokens)) {
      if (!best || is_better_header(row, *best)) best = row;
    }
  }
  if (!best)
    throw Error("it has no rows, or its first has a quote that is never closed", "start it with a row of column names");
  if (best->matches > 0) check_titles(first_rows(head, best->header.separator, tokens), *best);
  return best->header;
}

}  // namespace launch
