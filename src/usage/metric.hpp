#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include "base/line_buffer.hpp"

namespace re2 {
class RE2;
}

namespace launch {

/// The pattern of --metric. It is matched by RE2, whose time grows only linearly with the text.
class Metric {
 public:
  /// Throws Error for a bad pattern, or one without a group.
  explicit Metric(const std::string& pattern);

  /// The number in the first group of the last match. Throws Error where there is none, or it is not above 0,
  /// or the search takes more than `most_seconds` of CPU time.
  double figure_in(std::string_view output, double most_seconds = 10) const;

  /// The text of that number, whatever it is. Nothing where there is no match.
  std::optional<std::string> last_match(std::string_view output, double most_seconds = 10) const;

 private:
  std::shared_ptr<const re2::RE2> pattern_;
};

/// Looks for a task's figure in output that comes piece by piece. Any finite number counts, since it may be a loss or
/// an energy.
class MetricSearch {
 public:
  explicit MetricSearch(const Metric& metric) : metric_(metric) {}

  /// `stream` is 1 or 2.
  void add(int stream, std::string_view bytes);
  /// Nothing where there is no match, or the last is no number.
  std::optional<double> finish();

 private:
  void search();

  const Metric& metric_;
  std::array<LineBuffer, 2> lines_;  ///< So that one stream cannot cut a number of the other's in two.
  std::string text_;
  std::optional<std::string> last_;
};

}  // namespace launch
