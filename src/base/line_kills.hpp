#pragma once

#include <string_view>

#include "base/shell_syntax.hpp"

/// Whether a task line or a set-up ends processes of its own. One that then dies of a signal may not have failed.
namespace launch {

/// What the line sends, also from the text of a trap or of eval.
class LineKills {
 public:
  enum class Shells { own, inner_too };

  explicit LineKills(const ShellSyntax& syntax, Shells shells = Shells::own);

  bool exist() const { return !signals_.empty(); }
  /// Also where a variable names the signal.
  bool may_send_sigint() const;
  /// Those of a job that the line may have ended, with spaces between them. SIGKILL is also the kernel's answer to a
  /// lack of memory, so it is there only if the line sends it.
  std::string_view excused_statuses() const;

 private:
  Words signals_;
};

/// Bash text that replaces `kill` by one that adds to launch_killed the ids of each job that it may end, with a space
/// on both sides. A job that is over already, or gets a signal that is not meant to end it, is left out.
std::string_view noting_kill_function();

}  // namespace launch
