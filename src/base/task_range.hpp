#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace launch {

struct TaskRange {
  int first = 0;
  int last = 0;  ///< Is itself a member.
  int step = 1;
};

/// The indices of an array job, unexpanded.
struct TaskArray {
  std::vector<TaskRange> ranges;  ///< None for an ordinary job.
  int at_once = 0;                ///< 0 for no limit.

  /// Reads "1-15:2,20%4".
  static TaskArray parse(std::string_view text);
  /// The shortest plain form of ascending `indices`.
  static TaskArray of(const std::vector<int>& indices);

  bool empty() const { return ranges.empty(); }
  int count() const;
  int highest() const;
  /// Ascending.
  std::vector<int> indices() const;
  /// The ranges alone, without `at_once`.
  std::string ranges_text() const;
  std::string to_string() const;
};

}  // namespace launch
