#pragma once

#include <string>
#include <string_view>

#include "launch/base/text.hpp"

namespace launch {

/// `launch fork`, the starter that needs no MPI: runs `ranks` copies of `command` here, and gives rank 0 our input.
/// The first to fail ends the others and gives the status.
int fork_ranks(int ranks, const Words& command);

struct Gathering {
  int ranks = 0;  ///< How many local ranks write to us directly; 0 where all output comes through the starter.
  bool label = false;
  std::string log;       ///< A file that gets a copy.
  std::string variable;  ///< Tells the ranks where to write.
};

/// `launch gather`: runs a starter, and passes on the output of its ranks in whole lines.
int gather_output(const Gathering& gathering, const Words& command);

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
