#include "base/pipe_stages.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/command.hpp"

namespace launch {

std::string cut_off_test(const ShellSyntax& syntax) {
  const auto may_stop_reading = [](const SimpleCommand& command) {
    static const Words names = {"head", "grep", "egrep", "sed", "awk", "gawk", "read"};
    return !command.words.empty() && contains(names, base_name(command.words.front()));
  };
  std::string died_of_sigpipe = "launch_status=$?; [ $launch_status = 141 ]";
  if (std::none_of(syntax.commands.begin(), syntax.commands.end(), may_stop_reading)) return died_of_sigpipe;
  // Python, for one, ignores SIGPIPE and exits with 1. The writing end of a pipe is readable once it has no reader.
  return died_of_sigpipe + " || { [ $launch_status != 0 ] && builtin read -t 0 -u 1; }";
}

void frame_stages(std::string_view text, const ShellSyntax& syntax,
                  const std::function<StageFrame(const PipeStage&)>& frame_of, Insertions& insertions) {
  for (const PipeStage& stage : syntax.stages) {
    // In a further subshell it would list no job.
    if (text.substr(stage.begin).starts_with("jobs")) continue;
    const StageFrame frame = frame_of(stage);
    const bool pipes_errors = text.substr(stage.end).starts_with("|&");
    insertions[stage.begin] += fmt::format("{{ {} ( ", frame.before);
    insertions[stage.end] += fmt::format("{} ) {}; }} ", pipes_errors ? " 2>&1" : "", frame.after);
  }
}

}  // namespace launch
