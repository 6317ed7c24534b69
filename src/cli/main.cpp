#include "launch/cli/main.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "help.hpp"
#include "launch/sys/process.hpp"
#include "log.hpp"
#include "old_scripts.hpp"
#include "settings.hpp"
#include "verbs.hpp"

namespace launch {
namespace {

ParsedWords parse_own_words(const Words& words) {
  std::vector<Option> options = {{"help", "", "", 'h'}, {"version", "", "", 'V'}, {"follow", "", "", 'f'}};
  for (const auto& setting : all_settings()) options.push_back(setting.option);
  return parse_words(options, words, [](const Words& before) {
    if (before.empty()) return false;
    return before[0] == "plan" || before[0] == "check" ? before.size() > 1 : !contains(verb_names(), before[0]);
  });
}

int run_verb(const std::string& verb, const Words& words, Invocation invocation, bool follows) {
  if (verb == "platform") return platform_verb(std::move(invocation), words);
  static const std::map<std::string, const char*> needed = {{"plan", "a SPEC, such as 2:4"},
                                                            {"check", "a SPEC, such as 2:4"},
                                                            {"links", "a directory"},
                                                            {"completion", "bash, zsh or fish"}};
  if (needed.contains(verb) && words.empty())
    throw Error(fmt::format("launch {} needs {}", verb, needed.at(verb)), "put that after the verb");
  const bool takes_word = verb != "list" && verb != "config";
  // People put plan or check in front of the line that they mean to run.
  const bool takes_program = verb == "plan" || verb == "check";
  if (size_of(words) > (takes_word ? 1 : 0) && !takes_program) {
    throw Error(fmt::format("launch {} does not take {}", verb, in_quotes(words.back())), "see launch --help");
  }
  const std::string word = words.empty() ? "" : words[0];
  if (!words.empty() && trim(word).empty())
    throw Error(fmt::format("launch {} was given an empty word", verb), "check the variable that should hold it");
  if (takes_program) {
    invocation.spec = word;
    invocation.program.assign(words.begin() + 1, words.end());
    return verb == "plan" ? show_plan(invocation) : check_binding(std::move(invocation));
  }
  if (verb == "list") return list_runs(invocation);
  if (verb == "status") return show_status(invocation, word);
  if (verb == "logs") return show_logs(invocation, word, follows);
  if (verb == "wait") return wait_for_run(invocation, word);
  if (verb == "cancel") return cancel(invocation, word);
  if (verb == "config") return show_config(invocation);
  if (verb == "links") return make_links(word);
  if (verb == "bind") throw Error("options cannot stand before bind", "see launch bind --help");
  log::result(verb == "help" ? help_text(word) : completion_script(word));
  return 0;
}

int run_as_launch(const Words& words) {
  if (words.empty()) throw Error("no SPEC or verb is given", "try: launch 1:2 hostname, or launch --help");
  if (const auto status = run_helper(words[0], {words.begin() + 1, words.end()})) return *status;
  ParsedWords parsed = parse_own_words(words);
  if (parsed.has("help") || parsed.has("version")) {
    log::result(parsed.has("help") ? help_text("") : "launch " LAUNCH_VERSION "\n");
    return 0;
  }
  if (parsed.positionals.empty())
    throw Error("no SPEC is given", "put NODES[:RANKS] before the program, as in: launch 2:4 prog.py");
  const std::string first = parsed.positionals[0];
  const bool follows = parsed.has("follow");
  if (follows && first != "logs") throw Error("--follow is for launch logs", "leave it out");
  std::erase_if(parsed.options, [](const SettingText& option) { return find_setting(option.name) == nullptr; });
  Invocation invocation{.flags = std::move(parsed.options)};
  if (contains(verb_names(), first)) {
    append(parsed.positionals, parsed.rest);
    return run_verb(first, {parsed.positionals.begin() + 1, parsed.positionals.end()}, std::move(invocation), follows);
  }
  if (first.find_first_of("0123456789:") == std::string::npos) {
    throw Error(
        fmt::format("{} on the command line is neither a SPEC nor a verb", in_quotes(first)),
        suggest(first, verb_names(), "put NODES[:RANKS] before the program, as in: launch 1 " + shell_word(first)));
  }
  invocation.spec = first;
  invocation.program = std::move(parsed.rest);
  return run_job(invocation);
}

int dispatch(const Words& argv) {
  const std::string name = sys::base_name(argv.at(0));
  const Words words(argv.begin() + 1, argv.end());
  if (name == "bind.sh") return run_helper("bind", words).value_or(0);
  for (const auto& [script, translate] : {std::pair{"run.sh", &translate_run_sh},
                                          {"upcxx-run-summit", translate_upcxx_run},
                                          {"run_mpi.sh", translate_run_mpi},
                                          {"mpi-launch.sh", translate_mpi_launch}}) {
    if (name != script) continue;
    const auto invocation = translate(argv);
    return invocation ? run_job(*invocation) : 0;
  }
  return run_as_launch(words);
}

}  // namespace

int run_command_line(const Words& argv) {
  sys::open_standard_streams();
  try {
    return dispatch(argv);
  } catch (const Error& error) {
    log::error(error);
    return error.status();
  } catch (const std::exception& error) {
    log::error(Error(error.what(), "this is a fault in launch; please report it with the command line"));
    return exit_status::failed;
  }
}

}  // namespace launch
