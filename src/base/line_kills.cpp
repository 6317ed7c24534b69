#include "base/line_kills.hpp"

#include <algorithm>

#include "base/command_words.hpp"

namespace launch {
namespace {

/// How far we follow text inside of text. It bounds the time that a line can take.
constexpr int deepest_text = 4;

using Shells = LineKills::Shells;

/// The shell text that the words of `command` hold.
Words texts_in(const Words& command, Shells shells) {
  if (command.empty()) return {};
  Words arguments(command.begin() + 1, command.end());
  if (command.front() == "trap") return arguments;
  if (command.front() == "eval") return {join(arguments, " ")};
  Words texts;
  if (shells == Shells::own) return texts;
  for (const ShellText& text : find_shell_texts(command)) texts.push_back(command[text.position]);
  return texts;
}

Words signals_sent(const ShellSyntax& syntax, Shells shells, int depth = 0) {
  Words signals;
  for (const SimpleCommand& command : syntax.commands) {
    append(signals, kill_signals(command.words));
    if (depth == deepest_text) continue;
    for (const std::string& text : texts_in(command.words, shells))
      append(signals, signals_sent(scan_shell_text(text), shells, depth + 1));
  }
  return signals;
}

/// As in: signal=-INT. A bare number is more likely something else.
Words signals_in_variables(const ShellSyntax& syntax) {
  Words signals;
  for (const SimpleCommand& command : syntax.commands) {
    for (const std::string& assignment : command.assignments) {
      const std::string value = split_once(assignment, '=').second;
      if (value != "2" && value != "9" && !contains(value, "$")) signals.push_back(plain_signal(value));
    }
  }
  return signals;
}

}  // namespace

LineKills::LineKills(const ShellSyntax& syntax, Shells shells) : signals_(signals_sent(syntax, shells)) {
  if (exist()) append(signals_, signals_in_variables(syntax));
}

bool LineKills::may_send_sigint() const {
  return std::any_of(signals_.begin(), signals_.end(), [](const std::string& signal) {
    return signal == "int" || signal == "2" || contains(signal, "$");
  });
}

std::string_view LineKills::excused_statuses() const {
  if (!exist()) return "";
  const bool sends_sigkill = contains(signals_, "kill") || contains(signals_, "9");
  return sends_sigkill ? "129 130 137 143" : "129 130 143";
}

std::string_view noting_kill_function() {
  return R"sh(launch_note_killed() {
  local IFS=' ' launch_first launch_second launch_rest launch_ids= launch_list
  case $1 in %*) launch_list=$(jobs -l "$1" 2>/dev/null) || : ;; *) launch_list=$(jobs -l) ;; esac
  while read -r launch_first launch_second launch_rest; do
    case $launch_first in
      '['[0-9]*) [[ $launch_ids != *" $1 "* ]] || break; launch_ids=" $launch_second " ;;
      [0-9]*) launch_ids+="$launch_first " ;;
    esac
  done <<<"$launch_list"
  [[ $1 == %* || $launch_ids == *" $1 "* ]] || launch_ids=" $1 "
  for launch_first in $launch_ids; do ! builtin kill -0 "$launch_first" 2>/dev/null || launch_killed+=$launch_ids; done
}
kill() {
  local launch_name=TERM launch_target launch_skip=0
  case ${1-} in -s | -n) launch_name=${2-} launch_skip=2 ;; --) ;; -*) launch_name=${1#-} launch_skip=1 ;; esac
  case $launch_name in [1-9]*) launch_name=$(builtin kill -l "$launch_name" 2>/dev/null) || : ;; esac
  case ${launch_name^^} in 0 | L | *USR[12] | *STOP | *TSTP | *CONT | *WINCH | *HUP) launch_skip=$# ;; esac
  for launch_target in "${@:launch_skip+1}"; do
    case ${launch_target#-} in %* | [1-9]*) launch_note_killed "${launch_target#-}" ;; esac
  done
  builtin kill "$@"
}
)sh";
}

}  // namespace launch
