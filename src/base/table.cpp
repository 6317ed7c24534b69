#include "base/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/unicode.hpp"

namespace launch {
namespace {

/// Takes the first line of at most `width` off `text`.
std::string_view take_line(std::string_view& text, int width) {
  if (display_width(text) <= width) return std::exchange(text, {});
  const std::size_t fitting_bytes = std::max<std::size_t>(1, first_columns(text, width).size());
  const auto comma = text.rfind(',', fitting_bytes - 1);
  const auto space = text.rfind(' ', fitting_bytes);
  auto length = std::max(comma == std::string_view::npos ? 0 : comma + 1, space == std::string_view::npos ? 0 : space);
  if (length == 0) length = fitting_bytes;
  return std::exchange(text, trim(text.substr(length))).substr(0, length);
}

}  // namespace

Words wrap_text(std::string_view text, int width) {
  Words lines;
  do {
    lines.emplace_back(take_line(text, width));
  } while (!text.empty());
  return lines;
}

std::string table_text(const std::vector<Words>& rows, int width) {
  constexpr int gap = 2;
  constexpr int narrowest = 10;
  std::vector<int> widths(rows.front().size());
  for (std::size_t row = 1; row < rows.size(); ++row) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (rows[row][i].empty()) continue;
      widths[i] = std::max({widths[i], display_width(rows[row][i]), display_width(rows[0][i])});
    }
  }
  int total = -gap;
  for (const int column : widths) total += column > 0 ? column + gap : 0;
  for (; width > 0 && total > width; --total) {
    int& widest = *std::max_element(widths.begin(), widths.end());
    if (widest <= narrowest) break;
    --widest;
  }
  std::string text;
  for (const auto& row : rows) {
    std::vector<std::string_view> rest(row.begin(), row.end());
    for (bool has_more = true; has_more;) {
      has_more = false;
      for (std::size_t i = 0; i < widths.size(); ++i) {
        if (widths[i] == 0) continue;
        const std::string_view cell = take_line(rest[i], widths[i]);
        text.append(cell).append(widths[i] + gap - display_width(cell), ' ');
        has_more = has_more || !rest[i].empty();
      }
      text.erase(text.find_last_not_of(' ') + 1);
      text += '\n';
    }
  }
  return text;
}

std::string compact_text(const IdSet& ids) {
  const std::vector<int> all(ids.begin(), ids.end());
  Words parts;
  for (std::size_t first = 0, last = 0; first < all.size(); first = ++last) {
    const int step = first + 1 < all.size() ? all[first + 1] - all[first] : 1;
    while (last + 1 < all.size() && all[last + 1] - all[last] == step) ++last;
    if (step > 1 && last - first < 3) last = first;
    parts.push_back(last == first ? std::to_string(all[first]) : fmt::format("{}-{}", all[first], all[last]));
    if (last > first && step > 1) parts.back() += fmt::format(":{}", step);
  }
  return join(parts, ",");
}

}  // namespace launch
