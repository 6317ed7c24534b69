#include "launch/compose/setup_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "launch/base/command_words.hpp"
#include "launch/base/insertions.hpp"
#include "launch/base/pipe_stages.hpp"
#include "launch/base/shell_syntax.hpp"

namespace launch {
namespace {

// These stand in the text itself: a function that the set-up exports could not call one of ours.
constexpr std::string_view exit_as_pipe =
    R"sh(( for launch_status in "${PIPESTATUS[@]}"; do [ "$launch_status" = 0 ] || launch_failure=$launch_status; done; )sh"
    R"sh(builtin exit "${launch_failure-0}" ))sh";
constexpr std::string_view note_job = " launch_shell_of[$!]=$BASHPID; ";
constexpr std::string_view wait_for_each =
    R"sh({ launch_waited=0; for launch_job in "${!launch_shell_of[@]}"; do )sh"
    R"sh([ "${launch_shell_of[launch_job]}" != "$BASHPID" ] || wait "$launch_job" || launch_waited=$?; done; )sh"
    R"sh(launch_shell_of=(); )sh";

/// Whether the status of the pipe's last stage picks what happens next. Changing it would not fail the job, but send it
/// down another branch, as in: if ls *.a *.b | grep -q .; then
bool asks_question(const Pipeline& pipeline, std::string_view rest) {
  const bool ends_in_grep = !pipeline.last_words.empty() && pipeline.last_words.front().ends_with("grep");
  return pipeline.is_tested || (ends_in_grep && (rest.starts_with("&&") || rest.starts_with("||")));
}

void judge_pipes(std::string_view piece, const ShellSyntax& syntax, Insertions& insertions) {
  if (contains(piece, "PIPESTATUS")) return;
  for (const Pipeline& pipeline : syntax.pipelines) {
    const std::string_view rest = piece.substr(pipeline.end);
    // In a group, $! would no longer name its last stage.
    const bool is_named_job = rest.starts_with('&') && !rest.starts_with("&&") && contains(piece, "$!");
    if (is_named_job || asks_question(pipeline, rest)) continue;
    insertions[pipeline.begin] += "{ ";
    insertions[pipeline.end] += fmt::format("; {}; }} ", exit_as_pipe);
  }
  const auto forgives_cut_off = [&](const PipeStage&) {
    return StageFrame{.after = fmt::format("|| {{ {} || builtin exit \"$launch_status\"; }}", cut_off_test(syntax))};
  };
  frame_stages(piece, syntax, forgives_cut_off, insertions);
}

/// The job may then end in any way, or be no job any more.
bool sees_to_a_job(const SimpleCommand& command) {
  const Words& words = command.words;
  if (words.empty()) return false;
  return !kill_signals(words).empty() || words.front() == "disown" || (words.size() > 1 && words.front() == "wait");
}

void judge_waits(std::string_view piece, const ShellSyntax& syntax, Insertions& insertions) {
  if (std::any_of(syntax.commands.begin(), syntax.commands.end(), sees_to_a_job)) return;
  bool has_wait = false;
  for (const SimpleCommand& command : syntax.commands) {
    const bool is_bare = command.words == Words{"wait"} && command.assignments.empty();
    if (!is_bare || !piece.substr(command.begin).starts_with("wait")) continue;
    has_wait = true;
    insertions[command.begin] += wait_for_each;
    insertions[command.begin + 4].insert(0, "; ( builtin exit \"$launch_waited\" ); } ");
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
