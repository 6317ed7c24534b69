#include "settings/options.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <set>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

const Option* find_option(const std::vector<Option>& options, std::string_view flag) {
  const auto found = std::find_if(options.begin(), options.end(), [&](const Option& option) {
    if (option.value.empty() && flag.starts_with("--no-") && flag.substr(5) == option.name) return true;
    return flag.starts_with("--") ? flag.substr(2) == option.name : flag.size() == 2 && flag[1] == option.letter;
  });
  return found == options.end() ? nullptr : &*found;
}

Error unknown_option(const std::vector<Option>& options, const std::string& word) {
  const std::string flag = split_once(word, '=').first;
  // What people bring from mpirun and sbatch.
  static const std::map<std::string, const char*> habits = {
      {"--ntasks", "did you mean -n?"},
      {"-N", "nodes go in SPEC: 2:4 is two with four ranks each"},
      {"--nodes", "nodes go in SPEC: 2:4 is two with four ranks each"},
      {"--ntasks-per-node", "ranks go in SPEC: 2:4 is two nodes with four ranks each"},
      {"--mail-user", "did you mean --mail?"},
      {"-p", "did you mean --queue?"},
      {"-q", "did you mean --queue or --qos?"},
      {"--partition", "did you mean --queue?"},
      {"-o", "did you mean --output-dir?"},
      {"-c", "did you mean --cores-per-rank?"}};
  const std::string what = fmt::format("unknown option {} on the command line", in_quotes(flag));
  // The old scripts have few options, and their --help has them all.
  const bool is_launch = find_option(options, "--version") != nullptr;
  if (habits.contains(flag) && find_option(options, "--queue") != nullptr) return {what, habits.at(flag)};
  Words flags;
  for (const auto& option : options) {
    flags.push_back(fmt::format("--{}", option.name));
    if (option.name == "gpu" || option.name == "openmp") flags.push_back(fmt::format("--no-{}", option.name));
  }
  const std::string fallback = fmt::format("{} lists the options; the program's own go after its name",
                                           is_launch ? "launch help all" : "--help");
  std::string way_out =
      suggest(flag.starts_with("--") ? flag : "-" + flag, flag.size() > 3 ? flags : Words{}, fallback);
  if (find_option(options, "--scheduler-arg") == nullptr) return {what, way_out};
  const char* value = flag != word ? "" : flag.starts_with("--") ? "[=VALUE]" : " [--scheduler-arg VALUE]";
  return {what, fmt::format("{}\n  for a flag of the scheduler, write: --scheduler-arg {}{}", way_out, shell_word(word),
                            value)};
}

const CLI::Option* declare(CLI::App& app, const Option& option) {
  const std::string names =
      (option.letter != 0 ? fmt::format("-{},--", option.letter) : "--") + std::string(option.name);
  // One word each time: a vector option would swallow the next, and split "[1,2]".
  CLI::Option* declared = option.value.empty()
                              ? app.add_flag(names)
                              : app.add_option(names)->type_name(std::string(option.value))->allow_extra_args(false);
  return declared->description(std::string(option.help))->take_all();
}

/// A command line, divided between us and the program.
struct Division {
  Words option_words;
  std::vector<const Option*> named;
  Words positionals;
  Words rest;
};

/// The N of mpirun's "-n N", "-np N" or "-nN". Leaves `word` at its last word.
std::optional<std::string> take_count(Words::const_iterator& word, Words::const_iterator end) {
  const auto [flag, attached] = split_once(*word, '=');
  if (word->starts_with("-n") && decimal(word->substr(2))) return word->substr(2);
  if (flag != "-n" && flag != "-np" && flag != "--np") return std::nullopt;
  if (flag != *word) return attached;
  if (word + 1 == end) throw Error(flag + " needs a value", "write the number of ranks after it");
  return *++word;
}

/// Adds the option at `word` to `division`, in a form that CLI11 reads as it is meant. Leaves `word` at its last word.
void take_option(const std::vector<Option>& options, Words::const_iterator& word, Words::const_iterator end,
                 Division& division) {
  const auto [flag, attached] = split_once(*word, '=');
  const Option* option = find_option(options, flag);
  if (option == nullptr) throw unknown_option(options, *word);
  division.named.push_back(option);
  if (option->value.empty()) {
    // CLI11 would read "-v=0" as three flags, and "--gpu=" as on.
    if (flag != *word) from_origin(flag, [&text = attached] { return parse_switch(text); });
    const bool is_long = flag.starts_with("--");
    division.option_words.push_back(is_long ? *word : fmt::format("--{}{}", option->name, word->substr(2)));
  } else if (flag != *word) {
    // CLI11 2.1 would give "--env=" the next word, and "-t=5" the value "=5".
    append(division.option_words, {flag, attached});
  } else {
    division.option_words.push_back(flag);
    if (word + 1 != end) division.option_words.push_back(*++word);
  }
}

bool looks_like_option(const std::string& word) {
  return word.size() > 1 && word.front() == '-' && !decimal(word.substr(1, 1));
}

/// `word` is "-m".
void require_module(Words::const_iterator word, Words::const_iterator end) {
  if (word + 1 == end || trim(word[1]).empty()) {
    throw Error("-m needs a module", "write -m MODULE, as you would for python3");
  }
}

/// CLI11 must not see the program's words: it would take their options and verbs for ours. To find where they start,
/// this needs to know only which options take a value.
Division divide(const std::vector<Option>& options, const Words& words, const StartsProgram& starts_program) {
  Division division;
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (!looks_like_option(*word)) {
      if (!starts_program || starts_program(division.positionals, *word)) break;
      division.positionals.push_back(*word);
    } else if (starts_program && *word == "-m") {
      require_module(word, words.end());
      break;
    } else if (const auto count = starts_program ? take_count(word, words.end()) : std::nullopt) {
      division.positionals.push_back("-n " + *count);
    } else {
      take_option(options, word, words.end(), division);
    }
  }
  if (word != words.end() && *word == "--") ++word;
  division.rest.assign(word, words.end());
  return division;
}

/// Declaring only the options that occur keeps a dry run quick: CLI11 compares each new one with all the others.
std::vector<SettingText> read_options(const Division& division) {
  CLI::App app;
  app.set_help_flag();
  std::map<const CLI::Option*, const Option*> declared;
  std::set<const CLI::Option*> negations;
  for (const Option* option : std::set(division.named.begin(), division.named.end())) {
    declared[declare(app, *option)] = option;
    if (!option->value.empty()) continue;
    const CLI::Option* negation = app.add_flag(fmt::format("--no-{}", option->name))->take_all();
    declared[negation] = option;
    negations.insert(negation);
  }
  try {
    app.parse(Words(division.option_words.rbegin(), division.option_words.rend()));
  } catch (const CLI::ArgumentMismatch&) {
    const std::string& flag = division.option_words.back();
    throw Error(flag + " needs a value", fmt::format("write {} {}", flag, division.named.back()->value));
  } catch (const CLI::ParseError& error) {
    throw Error(error.what(), "--help lists the options");
  }
  std::vector<SettingText> given;
  std::map<const CLI::Option*, std::size_t> taken;
  for (const CLI::Option* parsed : app.parse_order()) {
    const std::string name(declared.at(parsed)->name);
    std::string value = parsed->results().at(taken[parsed]++);
    if (declared.at(parsed)->value.empty())
      value = parse_switch(value) != negations.contains(parsed) ? "true" : "false";
    given.push_back({name, {value}, "--" + name});
  }
  return given;
}

}  // namespace

const std::string* ParsedWords::find(std::string_view name) const {
  const auto found =
      std::find_if(options.rbegin(), options.rend(), [&](const SettingText& option) { return option.name == name; });
  return found == options.rend() ? nullptr : &found->values.front();
}

const Words& ParsedWords::program() const {
  if (rest.empty()) throw Error("no program is given", "name it after the options and --");
  return rest;
}

bool ParsedWords::has(std::string_view name) const { return find(name) != nullptr && *find(name) != "false"; }

ParsedWords parse_words(const std::vector<Option>& options, const Words& words, const StartsProgram& starts_program) {
  Division division = divide(options, words, starts_program);
  return {read_options(division), std::move(division.positionals), std::move(division.rest)};
}

std::string describe_options(const std::vector<Option>& options) {
  CLI::App app;
  app.set_help_flag();
  for (const auto& option : options) declare(app, option);
  CLI::Formatter formatter;
  formatter.column_width(27);
  std::string text;
  for (const CLI::Option* option : app.get_options()) text += formatter.make_option(option, false);
  return text;
}

}  // namespace launch
