#include "base/command_words.hpp"

#include <algorithm>

#include "base/command.hpp"

namespace launch {
namespace {

/// Where the text of the shell at `shell` stands; 0 if it has no -c.
std::size_t text_of_shell(const Words& command, std::size_t shell) {
  bool has_text = false;
  std::size_t at = shell + 1;
  while (at < command.size() && command[at].find_first_of("-+") == 0) {
    const std::string& option = command[at++];
    if (option == "--" || option == "-") break;
    const bool is_long = option.starts_with("--");
    has_text = has_text || option == "--command" || (!is_long && contains(option, "c"));
    const bool takes_value =
        is_long ? option == "--rcfile" || option == "--init-file" : contains(lower_case(option), "o");
    if (takes_value) ++at;
  }
  return has_text && at < command.size() ? at : 0;
}

/// The same for a program that hands the word after its -c to a shell.
std::size_t text_of_shell_starter(const Words& command, std::size_t program) {
  if (!contains(Words{"su", "runuser", "sg", "flock", "script"}, base_name(command[program]))) return 0;
  for (std::size_t at = program + 1; at + 1 < command.size(); ++at) {
    if (command[at] == "-c" || command[at] == "--command") return at + 1;
  }
  return 0;
}

/// Whether the word at `at` is a program that sends signals. Any wrapper may stand before it.
bool is_killer(const Words& command, std::size_t at) {
  const std::string name = base_name(command[at]);
  if (name != "kill" && name != "pkill" && name != "killall") return false;
  const std::vector<std::size_t> programs = program_places(command);
  if (std::find(programs.begin(), programs.end(), at) != programs.end()) return true;
  if (contains(Words{"echo", "printf", "grep"}, base_name(command.front())) || at + 1 == command.size()) return false;
  const auto may_name_process = [](const std::string& word) { return word.find_first_of("$%`{") != std::string::npos; };
  return name != "kill" ||
         std::any_of(command.begin() + static_cast<std::ptrdiff_t>(at), command.end(), may_name_process);
}

}  // namespace

std::string plain_name(std::string_view program) {
  const std::string name = base_name(program);
  return name.substr(0, name.find_last_not_of("0123456789.") + 1);
}

bool is_posix_shell(std::string_view program) {
  static const Words names = {"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh"};
  return contains(names, base_name(program));
}

bool is_shell(std::string_view program) {
  static const Words others = {"csh", "tcsh", "fish"};
  return is_posix_shell(program) || contains(others, base_name(program));
}

std::vector<std::size_t> program_places(const Words& command) {
  static const Words runners = {"env",    "exec",       "time",    "nohup",   "nice",    "ionice", "timeout", "stdbuf",
                                "setsid", "command",    "builtin", "taskset", "numactl", "xargs",  "sudo",    "conda",
                                "mamba",  "micromamba", "uv",      "pixi",    "poetry",  "run"};
  std::vector<std::size_t> places;
  // This one only looks a name up.
  if (command.size() > 1 && command[0] == "command" && command[1].starts_with('-')) return places;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const std::string& word = command[at];
    const bool is_argument = at > 0 && (contains(word, "=") || word.find_first_of("-0123456789") == 0);
    if (is_argument || contains(runners, base_name(word))) continue;
    places.push_back(at);
    if (at == 0 || !command[at - 1].starts_with('-') || contains(command[at - 1], "=")) break;
  }
  return places;
}

std::string plain_signal(const std::string& word) {
  std::string signal = lower_case(word);
  for (const std::string_view prefix : {"--signal=", "-", "sig"}) {
    if (signal.starts_with(prefix)) signal.erase(0, prefix.size());
  }
  return signal;
}

Words kill_signals(const Words& command) {
  for (std::size_t program = 0; program < command.size(); ++program) {
    if (!is_killer(command, program)) continue;
    Words signals = {"term"};
    for (std::size_t at = program + 1; at < command.size() && command[at] != "--"; ++at) {
      const bool is_value = contains(Words{"-s", "-n", "--signal"}, command[at - 1]);
      if (is_value || command[at].starts_with('-')) signals.push_back(plain_signal(command[at]));
    }
    const bool only_asks = contains(signals, "0") || contains(signals, "l");
    return only_asks ? Words{} : signals;
  }
  return {};
}

std::vector<ShellText> find_shell_texts(const Words& command) {
  std::vector<ShellText> texts;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const bool is_a_shell = is_shell(command[at]);
    const std::size_t text = is_a_shell ? text_of_shell(command, at) : text_of_shell_starter(command, at);
    if (text == 0) continue;
    texts.push_back({text, !is_a_shell || is_posix_shell(command[at]), at});
    at = text;
  }
  return texts;
}

}  // namespace launch
