#include "record/report_filter.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace launch {

/// Where the label before position `at` starts, in the form of srun, Hydra or Open MPI; `at` where there is none.
/// Without `whole`, the beginning of a label counts too.
std::size_t ReportFilter::label_before(std::string_view text, std::size_t at, bool whole) const {
  constexpr std::size_t longest = 40;
  const std::size_t line = text.substr(0, at).rfind('\n') + 1;
  if (!labelled_ || at - line > longest || (line == 0 && is_mid_line_)) return at;
  const std::string_view before = text.substr(line, at - line);
  std::string marks(before);
  std::erase_if(marks, [](char c) { return c == ' ' || (c >= '0' && c <= '9'); });
  for (const std::string_view form : {":", "[]", "[,]<stderr>:"}) {
    if (marks == form ? trim(before).ends_with(form.back()) : !whole && form.starts_with(marks)) return line;
  }
  return at;
}

std::string_view ReportFilter::add(std::string_view bytes, std::string& reports) {
  constexpr std::size_t longest_report = 1024;
  const std::string joined = held_.empty() ? "" : std::exchange(held_, "").append(bytes);
  std::string_view rest = joined.empty() ? bytes : joined;
  ready_.clear();
  for (auto at = rest.find(mark_); at != std::string_view::npos; at = rest.find(mark_)) {
    const auto end = rest.find('\n', at);
    if (end == std::string_view::npos && rest.size() - at > longest_report) break;
    const std::size_t start = label_before(rest, at, true);
    ready_ += rest.substr(0, start);
    if (start > 0) is_mid_line_ = rest[start - 1] != '\n';
    if (end == std::string_view::npos) {
      held_ = rest.substr(start);
      return ready_;
    }
    reports += rest.substr(at + mark_.size(), end + 1 - at - mark_.size());
    rest.remove_prefix(end + 1);
    is_mid_line_ = false;
  }
  std::size_t length = std::min(rest.size(), mark_.size() - 1);
  while (!rest.ends_with(std::string_view(mark_).substr(0, length))) --length;
  const std::size_t start = label_before(rest, rest.size() - length, false);
  if (start > 0) is_mid_line_ = rest[start - 1] != '\n';
  held_ = rest.substr(start);
  return ready_.empty() && joined.empty() ? rest.substr(0, start) : ready_.append(rest.substr(0, start));
}

std::string_view ReportFilter::flush() {
  is_mid_line_ = is_mid_line_ || !held_.empty();
  return ready_ = std::exchange(held_, "");
}

}  // namespace launch
