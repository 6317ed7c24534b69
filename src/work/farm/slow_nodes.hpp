#pragma once

#include <string>
#include <vector>
#include "model/tasks.hpp"

namespace launch {

/// A task that succeeded.
struct TimedTask {
  int task = 0;
  int host = 0;  ///< Its place in a list.
  float seconds = 0;
};

/// The nodes on which tasks took much longer than like tasks elsewhere. Tasks count as alike if their numbers are
/// close, since a node is dealt neighbouring tasks and a list often goes from small ones to large ones.
std::vector<SlowNode> find_slow_nodes(std::vector<TimedTask> tasks, const std::vector<std::string>& hosts);

}  // namespace launch
