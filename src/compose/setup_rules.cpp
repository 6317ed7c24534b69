#include "launch/compose/setup_rules.hpp"

#include <fmt/core.h>

#include "launch/base/insertions.hpp"
#include "launch/base/shell_syntax.hpp"

namespace launch {
namespace {

// These stand in the text itself, and not in functions of ours, so that a function which the set-up exports still
// works.
constexpr std::string_view exit_as_pipe =
    R"sh(( for launch_status in "${PIPESTATUS[@]}"; do [ $launch_status = 0 ] || launch_failure=$launch_status; done; )sh"
    R"sh(builtin exit ${launch_failure-0} ))sh";
constexpr std::string_view note_job = R"sh( launch_jobs[$BASHPID]+=" $!"; )sh";
constexpr std::string_view wait_for_each =
    R"sh({ launch_waited=0; for launch_job in ${launch_jobs[$BASHPID]-}; do wait $launch_job || launch_waited=$?; done; )sh"
    R"sh(launch_jobs[$BASHPID]=; )sh";

void judge_pipes(std::string_view piece, const ShellSyntax& syntax, Insertions& insertions) {
  for (const Pipeline& pipeline : syntax.pipelines) {
    // In a group, $! would no longer name its last stage.
    const std::string_view rest = piece.substr(pipeline.end);
    if (rest.starts_with('&') && !rest.starts_with("&&")) continue;
    insertions[pipeline.begin] += "{ ";
    insertions[pipeline.end] += fmt::format("; {}; }} ", exit_as_pipe);
  }
  for (const PipeStage& stage : syntax.stages) {
    // In a further subshell it would list no job.
    if (piece.substr(stage.begin).starts_with("jobs")) continue;
    insertions[stage.begin] += "{ ( ";
    insertions[stage.end] +=
        fmt::format("{} ) || {{ {} || builtin exit $launch_status; }}; }} ",
                    piece.substr(stage.end).starts_with("|&") ? " 2>&1" : "", cut_off_test(syntax));
  }
}

void judge_waits(std::string_view piece, const ShellSyntax& syntax, Insertions& insertions) {
  // A job may then end in any way, or be no job any more.
  if (contains(piece, "kill") || contains(piece, "disown")) return;
  bool has_wait = false;
  for (const SimpleCommand& command : syntax.commands) {
    const bool is_bare = command.words == Words{"wait"} && command.assignments.empty();
    if (!is_bare || !piece.substr(command.begin).starts_with("wait")) continue;
    has_wait = true;
    insertions[command.begin] += wait_for_each;
    insertions[command.begin + 4].insert(0, "; ( builtin exit $launch_waited ); } ");
  }
  if (!has_wait) return;
  for (const SideJob& job : syntax.jobs) insertions[job.end + 1].insert(0, note_job);
}

}  // namespace

std::string with_failures_shown(std::string_view piece) {
  const ShellSyntax syntax = scan_shell_text(piece);
  if (!syntax.is_whole) return std::string(piece);
  Insertions insertions;
  judge_pipes(piece, syntax, insertions);
  judge_waits(piece, syntax, insertions);
  return with_insertions(piece, insertions);
}

}  // namespace launch
