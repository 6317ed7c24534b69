#pragma once

#include "sys/hardware/process_use.hpp"
#include "usage/meter/helper.hpp"
#include "usage/stacks.hpp"

namespace launch {

/// Gets the stack of a rank's main process, with each of the node's tools in turn until one works.
class StackTaker {
 public:
  /// Adds the ids of the processes that it starts to `helpers`.
  StackTaker(int request, int rank, const std::vector<ProcessUse>& family, std::vector<int>& helpers);

  /// `poll` has work once this can be read, or after a second.
  int fd() const { return tool_ ? tool_->fd() : -1; }
  /// The stack, once it is there or cannot be had.
  std::optional<RankStack> poll();
  void notice(const sys::Ending& ending);

 private:
  bool start_next_tool();
  std::string why_no_stack() const;

  RankStack stack_;
  ProcessUse process_;
  std::vector<int>& helpers_;
  double deadline_;
  int position_ = -1;  ///< In stack_tools.
  bool has_tried_ = false;
  bool is_fragile_ = false;
  std::optional<Helper> tool_;
  std::string output_;
};

}  // namespace launch
