#pragma once

#include "base/text.hpp"
#include "model/tasks.hpp"

namespace launch {

/// One --grid NAME=LIST. Its ranges are never expanded.
class Axis {
 public:
  /// Throws Error for a bad name, an empty value, or more values than a run may have tasks.
  explicit Axis(std::string_view text);

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  int size() const { return size_; }
  /// `position` counts from 0.
  std::string value(int position) const;
  /// Each value that is no number of a range, and the first of each range.
  Words sample_values() const;

 private:
  struct Item {
    int position = 0;  ///< Of its first value.
    std::string word;  ///< Empty for a range.
    std::int64_t first = 0;
    std::int64_t step = 1;
    std::size_t width = 0;
  };

  void add(std::string_view item);

  std::string name_, text_;
  std::vector<Item> items_;
  int size_ = 0;
};

/// Throws Error where `tasks` is over the limit.
int checked_task_count(std::int64_t tasks);

/// The number of combinations of these axes' values. Throws Error where that is over the limit for tasks.
int count_points(const std::vector<Axis>& grid);
/// Adds the values of one combination. `point` counts from 0, and wraps round. The last axis changes fastest.
void add_point(const std::vector<Axis>& grid, int point, TaskValues& values);

}  // namespace launch
