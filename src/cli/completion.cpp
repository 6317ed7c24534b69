// The completion scripts for bash, zsh and fish. Each offers the settings anywhere, and a verb's flags after that verb.
#include <fmt/core.h>

#include "adapters/runtime/runtime.hpp"
#include "adapters/starter/starter.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/help.hpp"
#include "cli/verb_table.hpp"
#include "settings/settings.hpp"

namespace launch {
namespace {

// Asked anew each time, so that a user's own profiles complete too.
constexpr std::string_view platform_names = "launch platform list 2>/dev/null | tail -n +2 | cut -d \" \" -f 1";

constexpr std::string_view job_names = "launch run 2>/dev/null | tail -n +2 | cut -d \" \" -f 1";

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
  std::string own_flags;
  for (const Verb& verb : all_verbs()) {
    if (!verb.choices.empty()) cases += fmt::format("  {}) choices='{}' ;;\n", verb.name, join(verb.choices, " "));
    if (verb.flags.empty()) continue;
    std::string flags;
    for (const Option& flag : verb.flags) flags += fmt::format(" --{}", flag.name);
    own_flags += fmt::format("    {}) flags+='{}' ;;\n", verb.name, flags);
  }
  Words flags = {"--help",      "--version", "--no-usage",        "--no-gpu",
                 "--no-openmp", "--nodes",   "--ntasks-per-node", "--partition"};
  for (const Setting& setting : all_settings()) {
    flags.push_back(fmt::format("--{}", setting.option.name));
    if (const std::string choices = choices_of(setting.option); !choices.empty()) {
      cases += fmt::format("  {}) choices='{}' ;;\n", flags.back(), choices);
    }
  }
  return fmt::format(R"sh(_launch() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} choices= typed
  local flags='{flags}'
  for typed in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $typed in
{own_flags}    esac
  done
  [[ $before != = ]] || before=${{COMP_WORDS[COMP_CWORD - 2]}}
  case $before in
  --platform | show) choices=$({platforms}) ;;
  run) choices=$({jobs}) ;;
{cases}  *) if [[ $word == -* ]]; then choices=$flags; elif ((COMP_CWORD == 1)); then choices='{verbs}'; fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}}
complete -o default -F _launch launch
)sh",
                     fmt::arg("flags", join(flags, " ")), fmt::arg("own_flags", own_flags),
                     fmt::arg("platforms", platform_names), fmt::arg("jobs", job_names), fmt::arg("cases", cases),
                     fmt::arg("verbs", join(verb_names(), " ")));
}

std::string zsh_action(const Option& option) {
  if (option.name == "platform") return "_launch_platforms";
  const std::string choices = choices_of(option);
  return choices.empty() ? "_files" : "(" + choices + ")";
}

/// An option as _arguments takes it, quoted.
std::string zsh_spec(const Option& option) {
  const std::string help = replace_all(replace_all(replace_all(option.help, "[", "\\["), "]", "\\]"), ":", "\\:");
  if (option.value.empty()) return shell_word(fmt::format("*--{}[{}]", option.name, help));
  return shell_word(fmt::format("*--{}=[{}]:value:{}", option.name, help, zsh_action(option)));
}

std::string zsh_script() {
  std::string text = fmt::format("#compdef launch\n_launch_platforms() {{ compadd $({}) }}\n", platform_names);
  text += fmt::format("_launch_jobs() {{ compadd $({}) }}\n", job_names);
  text += "local -a own\ncase $words[2] in\n";
  for (const Verb& verb : all_verbs()) {
    Words specs;
    for (const Option& flag : verb.flags) specs.push_back(zsh_spec(flag));
    if (!verb.choices.empty()) specs.push_back(fmt::format("'2:word:({})'", join(verb.choices, " ")));
    if (verb.name == named_job_word) specs.emplace_back("'2:job:_launch_jobs'");
    if (!specs.empty()) text += fmt::format("  {}) own=({}) ;;\n", verb.name, join(specs, " "));
  }
  text += "esac\n_arguments \\\n";
  for (const Setting& setting : all_settings()) text += fmt::format("  {} \\\n", zsh_spec(setting.option));
  return text + fmt::format("  '1:SPEC or verb:({})' $own '*:file:_files'\n", join(verb_names(), " "));
}

/// The arguments of `complete` that describe an option.
std::string fish_option(const Option& option) {
  std::string named = fmt::format("-l {} -d {}", option.name, shell_word(option.help));
  if (option.value.empty()) return named;
  const std::string choices = option.name == "platform" ? fmt::format("({})", platform_names) : choices_of(option);
  if (choices.empty()) return named + " -r";
  return fmt::format("{} -x -a '{}'", named, choices);
}

std::string fish_script() {
  std::string text =
      fmt::format("complete -c launch -n '__fish_seen_subcommand_from show' -x -a '({})'\n", platform_names);
  text += fmt::format("complete -c launch -n '__fish_seen_subcommand_from run' -x -a '({})'\n", job_names);
  for (const Verb& verb : all_verbs()) {
    text +=
        fmt::format("complete -c launch -n __fish_use_subcommand -a {} -d {}\n", verb.name, shell_word(verb.summary));
    const std::string after_verb = fmt::format("complete -c launch -n '__fish_seen_subcommand_from {}'", verb.name);
    if (!verb.choices.empty()) text += fmt::format("{} -x -a '{}'\n", after_verb, join(verb.choices, " "));
    for (const Option& flag : verb.flags) text += fmt::format("{} {}\n", after_verb, fish_option(flag));
  }
  for (const Setting& setting : all_settings())
    text += fmt::format("complete -c launch {}\n", fish_option(setting.option));
  return text;
}

}  // namespace

Words completion_shells() { return {"bash", "zsh", "fish"}; }

std::string completion_script(const std::string& shell) {
  const Words shells = completion_shells();
  const std::string& chosen = shells[from_origin("launch completion", [&] { return parse_choice(shell, shells); })];
  if (chosen == "bash") return bash_script();
  if (chosen == "zsh") return zsh_script();
  return fish_script();
}

}  // namespace launch
