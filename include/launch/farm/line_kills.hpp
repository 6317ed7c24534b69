#pragma once

#include <string_view>

#include "launch/base/shell_syntax.hpp"

/// Whether a task line ends processes of its own. One that then dies of a signal may not have failed.
namespace launch {

/// What the line's own shell sends, also from the text of a trap or of eval.
class LineKills {
 public:
  explicit LineKills(const ShellSyntax& syntax);

  bool exist() const { return !signals_.empty(); }
  bool send_sigkill() const;
  /// Also where a variable names the signal.
  bool may_send_sigint() const;
  /// Whether an EXIT trap may be what sends them.
  bool may_come_at_exit() const { return exist() && has_exit_trap_; }

 private:
  Words signals_;
  bool has_exit_trap_ = false;  ///< One that kills, or calls a function.
};

/// Whether `line` ends processes, itself or in the text of an inner shell.
bool line_ends_processes(std::string_view line);

}  // namespace launch
