#include <fmt/core.h>

#include "adapters/runtime/runtime.hpp"
#include "adapters/starter/starter.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/help.hpp"
#include "settings/settings.hpp"
#include "work/tune/tune_words.hpp"

namespace launch {
namespace {

// Asked anew each time, so that a user's own profiles complete too.
constexpr std::string_view platform_names = "launch platform list 2>/dev/null | tail -n +2 | cut -d \" \" -f 1";

/// The fixed words that an option takes, between spaces; empty where it takes any.
std::string choices_of(const Option& option) {
  if (option.name == "runtime") return "auto " + join(runtime_names(), " ");
  if (option.name == "starter") return "auto " + join(starter_names(), " ");
  if (option.name == "transport") return join(names_of(Transport{}), " ");
  if (option.name == "container") return join(names_of(Engine{}), " ");
  if (option.name == "keep-files") return join(names_of(KeepFiles{}), " ");
  if (option.name == "mpi") return "auto " + join(names_of(MpiFamily{}), " ");
  if (option.name == "distribution") return "block cyclic";
  if (option.name == "resource-sets") return "gpu socket";
  if (option.name == "hca-policy") return join(names_of(HcaPolicy{}), " ");
  return contains(option.value, "|") && option.name != "platform" ? replace_all(option.value, "|", " ") : "";
}

std::string bash_script() {
  std::string cases;
  Words flags = {"--help",       "--version", "--follow", "--last", "--failed",   "--running", "--here",
                 "--older-than", "--task",    "--csv",    "--svg",  "--no-usage", "--no-gpu",  "--no-openmp"};
  for (const auto& option : tune_options()) flags.push_back(fmt::format("--{}", option.name));
  for (const auto& setting : all_settings()) {
    flags.push_back(fmt::format("--{}", setting.option.name));
    if (const std::string choices = choices_of(setting.option); !choices.empty())
      cases += fmt::format("  {}) choices='{}' ;;\n", flags.back(), choices);
  }
  return fmt::format(R"sh(_launch() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} choices=
  [[ $before != = ]] || before=${{COMP_WORDS[COMP_CWORD - 2]}}
  case $before in
  --platform | show) choices=$({}) ;;
  platform) choices='list show detect capture' ;;
{}  *) if [[ $word == -* ]]; then choices='{}'; elif ((COMP_CWORD == 1)); then choices='{}'; fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}}
complete -o default -F _launch launch
)sh",
                     platform_names, cases, join(flags, " "), join(verb_names(), " "));
}

std::string zsh_script() {
  std::string specs;
  for (const auto& setting : all_settings()) {
    const Option& option = setting.option;
    const std::string choices = choices_of(option);
    const std::string action = option.name == "platform" ? "_launch_platforms"
                               : choices.empty()         ? "_files"
                                                         : "(" + choices + ")";
    const std::string help = replace_all(replace_all(replace_all(option.help, "[", "\\["), "]", "\\]"), ":", "\\:");
    specs += "  " +
             shell_word(fmt::format("*--{}{}[{}]{}", option.name, option.value.empty() ? "" : "=", help,
                                    option.value.empty() ? "" : ":value:" + action)) +
             " \\\n";
  }
  return fmt::format(
      "#compdef launch\n_launch_platforms() {{ compadd $({}) }}\n_arguments \\\n{}  '1:SPEC or verb:({})' "
      "'*:file:_files'\n",
      platform_names, specs, join(verb_names(), " "));
}

std::string fish_script() {
  std::string text = fmt::format("complete -c launch -n __fish_use_subcommand -a '{}'\n", join(verb_names(), " "));
  text += fmt::format("complete -c launch -n '__fish_seen_subcommand_from show' -x -a '({})'\n", platform_names);
  for (const auto& setting : all_settings()) {
    const Option& option = setting.option;
    const std::string choices = option.name == "platform" ? fmt::format("({})", platform_names) : choices_of(option);
    text += fmt::format("complete -c launch -l {}{} -d {}\n", option.name,
                        option.value.empty() ? ""
                        : choices.empty()    ? " -r"
                                             : fmt::format(" -x -a '{}'", choices),
                        shell_word(option.help));
  }
  return text;
}

}  // namespace

std::string completion_script(const std::string& shell) {
  const int chosen = from_origin("launch completion", [&] { return parse_choice(shell, {"bash", "zsh", "fish"}); });
  return chosen == 0 ? bash_script() : chosen == 1 ? zsh_script() : fish_script();
}

}  // namespace launch
