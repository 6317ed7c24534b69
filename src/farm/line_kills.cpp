#include "launch/farm/line_kills.hpp"

#include <algorithm>

#include "launch/base/command_words.hpp"

namespace launch {
namespace {

/// How far we follow text inside of text. It bounds the time that a line can take.
constexpr int deepest_text = 4;

using Shells = LineKills::Shells;

/// The shell text that the words of `command` hold.
Words texts_in(const Words& command, Shells shells) {
  if (command.empty()) return {};
  const Words arguments(command.begin() + 1, command.end());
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

}  // namespace launch
