#pragma once

#include <string>
#include <string_view>

namespace launch {

/// Cuts one writer's bytes into whole lines.
class LineBuffer {
 public:
  explicit LineBuffer(std::string label = {}) : label_(std::move(label)) {}

  /// What can be passed on now. The view lasts until the next call. An endless line is let go in parts.
  std::string_view add(std::string_view bytes);
  /// The rest, where the writer has ended or stopped at a prompt.
  std::string_view flush();
  bool is_holding() const { return !held_.empty(); }

 private:
  std::string_view release(std::string_view bytes);

  std::string label_;
  std::string held_;
  std::string ready_;
  bool mid_line_ = false;
};

}  // namespace launch
