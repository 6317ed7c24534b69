#include "launch/record/report_filter.hpp"

#include <algorithm>
#include <utility>

namespace launch {

/// Where the label before position `at` starts, in the form of srun, Hydra or Open MPI; `at` where there is none.
std::size_t ReportFilter::label_before(std::string_view text, std::size_t at) const {
  const std::size_t line = text.substr(0, at).rfind('\n') + 1;
  const std::string_view before = text.substr(line, at - line);
  constexpr std::size_t longest = 40;
  return labelled_ && before.size() < longest &&
                 before.find_first_not_of(" 0123456789,:[]<>stderr") == std::string_view::npos
             ? line
             : at;
}

std::string_view ReportFilter::add(std::string_view bytes, std::string& reports) {
  constexpr std::size_t longest_report = 512;
  const std::string joined = held_.empty() ? "" : std::exchange(held_, "").append(bytes);
  std::string_view rest = joined.empty() ? bytes : joined;
  ready_.clear();
  for (auto at = rest.find(mark_); at != std::string_view::npos; at = rest.find(mark_)) {
    const auto end = rest.find('\n', at);
    if (end == std::string_view::npos && rest.size() - at > longest_report) break;
    const std::size_t start = label_before(rest, at);
    ready_ += rest.substr(0, start);
    if (end == std::string_view::npos) {
      held_ = rest.substr(start);
      return ready_;
    }
    reports += rest.substr(at + mark_.size(), end + 1 - at - mark_.size());
    rest.remove_prefix(end + 1);
  }
  std::size_t length = std::min(rest.size(), mark_.size() - 1);
  while (!rest.ends_with(std::string_view(mark_).substr(0, length))) --length;
  const std::size_t start = label_before(rest, rest.size() - length);
  held_ = rest.substr(start);
  return ready_.empty() && joined.empty() ? rest.substr(0, start) : ready_.append(rest.substr(0, start));
}

std::string_view ReportFilter::flush() { return ready_ = std::exchange(held_, ""); }

}  // namespace launch
