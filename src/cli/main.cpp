#include "cli/main.hpp"

#include <fmt/core.h>

#include <climits>

#include <algorithm>

#include "base/units.hpp"
#include "cli/help.hpp"
#include "cli/log.hpp"
#include "cli/old_scripts/old_scripts.hpp"
#include "cli/verbs.hpp"
#include "settings/parts.hpp"
#include "settings/settings.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"
#include "work/tune/tune_words.hpp"

namespace launch {
namespace {

/// The flags that belong to one verb, and are no settings.
std::vector<std::pair<Words, Option>> verb_flags() {
  std::vector<std::pair<Words, Option>> flags = {{{"logs"}, {"follow", "", "", 'f'}},
                                                 {{"logs", "usage", "stacks"}, {"task", "N"}},
                                                 {{"usage", tune_word, "status"}, {"svg", "FILE"}},
                                                 {{"list", "logs", "rerun"}, {"failed"}},
                                                 {{"list"}, {"last", "N"}},
                                                 {{"list"}, {"running"}},
                                                 {{"list"}, {"here"}},
                                                 {{"status"}, {"csv"}},
                                                 {{"clean"}, {"older-than", "TIME"}}};
  for (const auto& option : tune_options()) flags.emplace_back(Words{tune_word}, option);
  return flags;
}

bool looks_like_spec(const std::string& word) {
  return word.find_first_of("0123456789-") == 0 || contains(word, ":") || word.starts_with(' ');
}

Error neither_spec_nor_verb(const std::string& word) {
  if (word == "watch" || word == "follow")
    return {"launch has no verb " + word, "launch logs --follow shows a run's output, and launch status its state"};
  const std::string as_program = "put NODES[:RANKS] before the program, as in: launch 1 " + shell_word(word);
  const bool is_program = sys::exists(word) || contains(word, "/") || contains(word, ".") ||
                          !sys::on_path(word, sys::current_environment()).empty();
  const std::string verb = suggest(
      word, verb_names(),
      is_program ? as_program : "the verbs are " + join(verb_names(), ", ") + "\n  to run a program, " + as_program);
  return {fmt::format("{} on the command line is neither a SPEC nor a verb", in_quotes(word)),
          verb.starts_with("did you") && is_program ? verb + " Or " + as_program : verb};
}

ParsedWords parse_own_words(const Words& words) {
  std::vector<Option> options = {{"help", "", "", 'h'}, {"version", "", "", 'V'}};
  for (const auto& [verb, option] : verb_flags()) options.push_back(option);
  for (const auto& setting : all_settings()) options.push_back(setting.option);
  return parse_words(options, words, [](const Words& before, const std::string& word) {
    // At once, since the words after it may be a program's options.
    if (before.empty() && !contains(verb_names(), word) && !looks_like_spec(word)) throw neither_spec_nor_verb(word);
    if (before.empty()) return false;
    if (before.back() == together_word) return true;
    return contains(Words{"plan", "check", tune_word}, before[0]) ? before.size() > 1
                                                                  : !contains(verb_names(), before[0]);
  });
}

ListFilter filter_of(const ParsedWords& parsed) {
  const std::string* last = parsed.find("last");
  return {last == nullptr ? INT_MAX : from_origin("--last", [&] { return parse_count(*last, 1, INT_MAX); }),
          parsed.has("failed"), parsed.has("running"), parsed.has("here")};
}

std::optional<int> task_of(const ParsedWords& parsed) {
  const std::string* task = parsed.find("task");
  if (task == nullptr) return std::nullopt;
  return from_origin("--task", [&] { return parse_count(*task, 0, INT_MAX); });
}

int logs_verb(const Invocation& invocation, const std::string& run, const ParsedWords& parsed) {
  const std::optional<int> task = task_of(parsed);
  if (!task && !parsed.has("failed")) return show_logs(invocation, run, parsed.has("follow"));
  if (parsed.has("follow") || (task && parsed.has("failed")))
    throw Error("launch logs takes only one of --task, --failed and --follow", "leave one out");
  return show_task_logs(invocation, run, task);
}

int run_verb(const std::string& verb, const Words& words, Invocation invocation, const ParsedWords& parsed) {
  if (verb == together_word) {
    invocation.spec = verb;
    invocation.program = words;
    if (words.empty())
      throw Error("launch together needs programs", "write: launch together SPEC PROGRAM... : SPEC PROGRAM...");
    return run_job(invocation);
  }
  if (verb == tune_word) {
    invocation.spec = verb;
    invocation.program = tune_words(parsed, words);
    return tune(invocation, parsed.find("svg"));
  }
  if (verb == "rerun") return rerun(std::move(invocation), words, parsed.has("failed"));
  if (verb == "list" && !words.empty() && words[0].starts_with("-n "))
    throw Error("launch list does not take -n", "use --last " + words[0].substr(3));
  if (verb == "platform") return platform_verb(std::move(invocation), words);
  static const std::map<std::string, const char*> needed = {{"plan", "a SPEC, such as 2:4"},
                                                            {"check", "a SPEC, such as 2:4"},
                                                            {"links", "a directory"},
                                                            {"completion", "bash, zsh or fish"}};
  if (needed.contains(verb) && words.empty())
    throw Error(fmt::format("launch {} needs {}", verb, needed.at(verb)), "put that after the verb");
  const bool takes_word = verb != "list" && verb != "config" && verb != "clean";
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
  if (verb == "list") return list_runs(invocation, filter_of(parsed));
  if (verb == "clean") return clean(invocation, parsed.find("older-than"));
  if (verb == "status") return show_status(invocation, word, parsed.has("csv"), parsed.find("svg"));
  if (verb == "logs") return logs_verb(invocation, word, parsed);
  if (verb == "usage") return show_usage(invocation, word, task_of(parsed), parsed.find("svg"));
  if (verb == "stacks") return show_stacks(invocation, word, task_of(parsed));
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
    log::result(parsed.has("help")
                    ? help_text(parsed.positionals.empty() || parsed.positionals[0] != tune_word ? "" : tune_word)
                    : "launch " LAUNCH_VERSION "\n");
    return 0;
  }
  if (parsed.positionals.empty())
    throw Error("no SPEC is given", "put NODES[:RANKS] before the program, as in: launch 2:4 prog.py");
  const std::string first = parsed.positionals[0];
  for (const auto& [owners, option] : verb_flags()) {
    if ((option.value.empty() ? parsed.has(option.name) : parsed.find(option.name) != nullptr) &&
        !contains(owners, first))
      throw Error(fmt::format("--{} is for launch {}", option.name, join(owners, ", ")),
                  option.name == "task"    ? "did you mean --tasks?"
                  : option.name == "ranks" ? "ranks go in SPEC: 2:4 is two nodes with four ranks each"
                                           : "leave it out");
  }
  Invocation invocation{.flags = parsed.options};
  std::erase_if(invocation.flags, [](const SettingText& option) { return find_setting(option.name) == nullptr; });
  if (contains(verb_names(), first)) {
    append(parsed.positionals, parsed.rest);
    return run_verb(first, {parsed.positionals.begin() + 1, parsed.positionals.end()}, std::move(invocation), parsed);
  }
  const std::string second =
      parsed.positionals.size() > 1 ? parsed.positionals[1]
      : first.starts_with("-n ") && !parsed.rest.empty() && decimal(split_once(parsed.rest[0], ':').first)
          ? parsed.rest[0]
          : "";
  if (!second.empty())
    throw Error(fmt::format("both {} and {} say how many ranks to start", first, second),
                "give -n or NODES:RANKS, and not both");
  invocation.spec = first;
  invocation.program = std::move(parsed.rest);
  return run_job(invocation);
}

int dispatch(const Words& argv) {
  const std::string name = base_name(argv.at(0));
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
