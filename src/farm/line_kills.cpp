#include "launch/farm/line_kills.hpp"

#include <algorithm>

#include "launch/base/command_words.hpp"

namespace launch {
namespace {

/// How far we follow text inside of text. It bounds the time that a line can take.
constexpr int deepest_text = 4;

enum class Shells { own, inner_too };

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

bool may_kill_at_exit(const Words& command, const Words& functions) {
  const auto is_exit = [](const std::string& word) { return word == "0" || lower_case(word) == "exit"; };
  if (command.empty() || command.front() != "trap" || std::none_of(command.begin(), command.end(), is_exit))
    return false;
  const auto calls_function = [&](const SimpleCommand& call) {
    return !call.words.empty() && contains(functions, call.words.front());
  };
  return std::any_of(command.begin() + 1, command.end(), [&](const std::string& text) {
    const ShellSyntax action = scan_shell_text(text);
    return !signals_sent(action, Shells::own).empty() ||
           std::any_of(action.commands.begin(), action.commands.end(), calls_function);
  });
}

}  // namespace

LineKills::LineKills(const ShellSyntax& syntax) : signals_(signals_sent(syntax, Shells::own)) {
  for (const SimpleCommand& command : syntax.commands) {
    if (may_kill_at_exit(command.words, syntax.functions)) has_exit_trap_ = true;
  }
}

bool LineKills::send_sigkill() const { return contains(signals_, "kill") || contains(signals_, "9"); }

bool LineKills::may_send_sigint() const {
  return std::any_of(signals_.begin(), signals_.end(), [](const std::string& signal) {
    return signal == "int" || signal == "2" || contains(signal, "$");
  });
}

bool line_ends_processes(std::string_view line) {
  // Most lines need no scan.
  return contains(line, "kill") && !signals_sent(scan_shell_text(line), Shells::inner_too).empty();
}

}  // namespace launch
