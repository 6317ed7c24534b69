#pragma once

#include <string>
#include <string_view>

namespace launch {

/// Takes ranks' reports out of one of a starter's output streams, and leaves every other byte as it was.
class ReportFilter {
 public:
  /// `mark` is the step's report_mark. With `labelled`, the starter puts a rank's number before each line.
  ReportFilter(std::string mark, bool labelled) : mark_(std::move(mark)), labelled_(labelled) {}

  /// Returns what can be passed on now, which lasts until the next call. Adds the lines of reports to `reports`.
  std::string_view add(std::string_view bytes, std::string& reports);
  /// What was held back because a report might have started with it.
  std::string_view flush();
  bool is_holding() const { return !held_.empty(); }

 private:
  std::size_t label_before(std::string_view text, std::size_t at, bool whole) const;

  std::string mark_;
  bool labelled_;
  bool is_mid_line_ = false;
  std::string held_;
  std::string ready_;
};

}  // namespace launch
