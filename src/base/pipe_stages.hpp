#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/insertions.hpp"
#include "base/shell_syntax.hpp"

/// Rewrites the stages of pipes in bash text, so that one which has failed can be told from one that was cut off.
namespace launch {

/// Bash text that says, just after a stage of one of `syntax`'s pipes has ended, whether a later stage cut it off. It
/// leaves the stage's status in launch_status.
std::string cut_off_test(const ShellSyntax& syntax);

/// Bash text on each side of a stage.
struct StageFrame {
  std::string before;  ///< Whole commands, each with its semicolon.
  std::string after;   ///< Goes on from the stage, as "|| ..." does.
};

/// Puts each stage of `text` in a subshell, inside its frame. The subshell takes SIGPIPE where the stage is a builtin
/// or a loop.
void frame_stages(std::string_view text, const ShellSyntax& syntax,
                  const std::function<StageFrame(const PipeStage&)>& frame_of, Insertions& insertions);

}  // namespace launch
