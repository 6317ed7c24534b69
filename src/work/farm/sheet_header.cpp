#include "work/farm/sheet_header.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <optional>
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
};

/// Some tools write the header as a comment: #sample,file.
Words column_names(Words cells) {
  if (cells.front().starts_with('#') && cells.front().size() > 1) cells.front().erase(0, 1);
  for (std::string& cell : cells) cell = join(split_on_space(cell), " ");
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
    HeaderCandidate& found = rows.emplace_back(HeaderCandidate{
        .header = {separator, column_names(row.cells), row.line, row.offset + size_of(row.text), size_of(rows)},
        .follows_gap = row.follows_gap,
        .is_comment = row.text.starts_with('#')});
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

/// A sheet that was sorted with its header has tasks above that.
void check_titles(const std::vector<HeaderCandidate>& rows, const HeaderCandidate& header) {
  for (int at = header.header.title_rows - 1; at >= 0 && !rows[at + 1].follows_gap; --at) {
    if (rows[at].filled < header.filled || rows[at].is_comment) continue;
    throw Error(fmt::format("line {} stands above the header in line {}, and may be a title or a task",
                            rows[at].header.line, header.header.line),
                "move the header to the top, or put an empty row below the title");
  }
}

}  // namespace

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
