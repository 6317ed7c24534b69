#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

/// What is told of a run's tasks.
namespace launch {

/// Each with its name. That of a task file's line is VALUE.
using TaskValues = std::vector<std::pair<std::string, std::string>>;

struct TaskCounts {
  int total = 0;
  int succeeded = 0;
  int failed = 0;
  int running = 0;
  int seconds_left = 0;  ///< An estimate; 0 for none.

  int unfinished() const { return total - succeeded - failed; }
};

/// One task, as `launch status` shows it.
struct TaskRow {
  int task = 0;
  TaskValues values;
  std::string state;
  std::optional<int> status;
  double seconds = 0;  ///< Negative where it is not known.
  std::string host;
  std::int64_t peak_memory_kib = 0;
  int tries = 0;
  bool is_scored = false;  ///< It has a place for a metric, even where none was found.
  std::optional<double> metric;
};

/// A node on which tasks took much longer than like tasks on its peers. Both figures are medians.
struct SlowNode {
  std::string host;
  double seconds = 0;
  double peers_seconds = 0;
};

}  // namespace launch
