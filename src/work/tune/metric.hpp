#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace launch {

/// The pattern of --metric. It is matched by RE2, whose time grows only linearly with the text.
class Metric {
 public:
  /// Throws Error for a bad pattern, or one without a group.
  explicit Metric(const std::string& pattern);

  /// The number in the first group of the last match. Throws Error where there is none, or it is not above 0.
  double figure_in(std::string_view output, double most_seconds = 10) const;

 private:
  std::shared_ptr<const re2::RE2> pattern_;
};

}  // namespace launch
