#include "compose/setup_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/insertions.hpp"
#include "base/line_kills.hpp"
#include "base/pipe_stages.hpp"
#include "base/shell_syntax.hpp"

namespace launch {
namespace {

// These stand in the text itself: a function that the set-up exports could not call one of ours.
constexpr std::string_view exit_as_pipe =
    R"sh(( for launch_status in "${PIPESTATUS[@]}"; do [ "$launch_status" = 0 ] || launch_failure=$launch_status; done; )sh"
    R"sh(builtin exit "${launch_failure-0}" ))sh";
constexpr std::string_view note_job = " launch_shell_of[$!]=$BASHPID; ";

/// Opens a group, and leaves in launch_waited the status of the last job that failed in a way that is not `excused`.
std::string wait_for_each(std::string_view excused) {
  return fmt::format(
      R"sh({{ launch_waited=0; for launch_job in "${{!launch_shell_of[@]}}"; do )sh"
      R"sh([ "${{launch_shell_of[launch_job]}}" != "$BASHPID" ] || [[ ${{launch_killed-}} == *" $launch_job "* ]] || )sh"
      R"sh(wait "$launch_job" || )sh"
      R"sh({{ launch_status=$?; [[ " {} " == *" $launch_status "* ]] || launch_waited=$launch_status; }}; done; )sh"
      R"sh(launch_shell_of=(); )sh",
      excused);
}

/// Whether the status of the pipe's last stage picks what happens next. Changing it would not fail the job, but send it
/// down another branch, as in: if ls *.a *.b | grep -q .; then
bool asks_question(const Pipeline& pipeline, std::string_view rest) {
  const bool ends_in_grep = !pipeline.last_words.empty() && pipeline.last_words.front().ends_with("grep");
  return pipeline.is_tested || (ends_in_grep && (rest.starts_with("&&") || rest.starts_with("||")));
}

/// Whether the set-up reads PIPESTATUS before the next pipe has ended, or before any pipe, as in a function or a trap.
bool judges_pipe_itself(std::string_view piece, const ShellSyntax& syntax, const Pipeline& pipeline) {
  constexpr std::string_view name = "PIPESTATUS";
  for (auto at = piece.find(name); at != std::string_view::npos; at = piece.find(name, at + 1)) {
    if (syntax.quoting[at] == Quoting::comment) continue;
    std::size_t last_end = 0;
    for (const Pipeline& other : syntax.pipelines) {
      if (other.end <= at) last_end = std::max(last_end, other.end);
    }
    if (last_end == 0 || last_end == pipeline.end) return true;
  }
  return false;
}

void judge_pipes(std::string_view piece, const ShellSyntax& syntax, Insertions& insertions) {
  const auto is_wait = [](const SimpleCommand& command) {
    return !command.words.empty() && command.words[0] == "wait";
  };
  const bool only_waits =
      std::any_of(syntax.commands.begin(), syntax.commands.end(), is_wait) && !LineKills(syntax).exist();
  // In a group, $! would no longer name the pipe's last stage, and a signal would miss that.
  const bool may_signal_job = contains(piece, "$!") && !only_waits;
  for (const Pipeline& pipeline : syntax.pipelines) {
    const std::string_view rest = piece.substr(pipeline.end);
    const bool is_job = rest.starts_with('&') && !rest.starts_with("&&");
    if (is_job && may_signal_job) continue;
    if (asks_question(pipeline, rest) || judges_pipe_itself(piece, syntax, pipeline)) continue;
    insertions[pipeline.begin] += "{ ";
    insertions[pipeline.end] += fmt::format("; {}; }} ", exit_as_pipe);
  }
  const auto forgives_cut_off = [&](const PipeStage& stage) {
    const auto keeps_status = [&](const Pipeline& pipeline) {
      return pipeline.begin <= stage.begin && stage.end <= pipeline.end && judges_pipe_itself(piece, syntax, pipeline);
    };
    if (std::any_of(syntax.pipelines.begin(), syntax.pipelines.end(), keeps_status)) return StageFrame{};
    return StageFrame{.after = fmt::format("|| {{ {} || builtin exit \"$launch_status\"; }}", cut_off_test(syntax))};
  };
  frame_stages(piece, syntax, forgives_cut_off, insertions);
}

/// The job may then end in any way, or be no job any more.
bool sees_to_a_job(const SimpleCommand& command) {
  const Words& words = command.words;
  if (words.empty()) return false;
  return words.front() == "disown" || (words.size() > 1 && words.front() == "wait");
}

void judge_waits(std::string_view piece, const ShellSyntax& syntax, Insertions& insertions) {
  if (std::any_of(syntax.commands.begin(), syntax.commands.end(), sees_to_a_job)) return;
  const LineKills kills(syntax);
  bool has_wait = false;
  for (const SimpleCommand& command : syntax.commands) {
    const bool is_bare = command.words == Words{"wait"} && command.assignments.empty();
    if (!is_bare || !piece.substr(command.begin).starts_with("wait")) continue;
    has_wait = true;
    insertions[command.begin] += wait_for_each(kills.excused_statuses());
    insertions[command.begin + 4].insert(0, "; ( builtin exit \"$launch_waited\" ); } ");
  }
  if (!has_wait) return;
  if (kills.exist()) insertions[0].insert(0, noting_kill_function());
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
