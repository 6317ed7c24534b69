#include "options.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "launch/base/error.hpp"
#include "launch/base/units.hpp"

namespace launch {
namespace {

const Option* find_option(const std::vector<Option>& options, std::string_view flag) {
  const auto found = std::find_if(options.begin(), options.end(), [&](const Option& option) {
    return flag.starts_with("--") ? flag.substr(2) == option.name : flag.size() == 2 && flag[1] == option.letter;
  });
  return found == options.end() ? nullptr : &*found;
}

Error unknown_option(const std::vector<Option>& options, const std::string& flag) {
  // What people bring from mpirun and sbatch.
  static const std::map<std::string, const char*> habits = {
      {"-n", "ranks go in SPEC: 1:4 is four on one node"},
      {"-np", "ranks go in SPEC: 1:4 is four on one node"},
      {"-N", "nodes go in SPEC: 2:4 is two with four ranks each"},
      {"--nodes", "nodes go in SPEC: 2:4 is two with four ranks each"},
      {"-p", "did you mean --queue?"},
      {"-q", "did you mean --queue or --qos?"},
      {"--partition", "did you mean --queue?"},
      {"-o", "did you mean --output-dir?"},
      {"-c", "did you mean --cores-per-rank?"}};
  const std::string what = fmt::format("unknown option {} on the command line", in_quotes(flag));
  if (habits.contains(flag) && find_option(options, "--queue") != nullptr) return {what, habits.at(flag)};
  Words flags;
  for (const auto& option : options) {
    flags.push_back(fmt::format("--{}", option.name));
    if (option.name == "gpu" || option.name == "openmp") flags.push_back(fmt::format("--no-{}", option.name));
  }
  return {what, suggest(flag.starts_with("--") ? flag : "-" + flag, flag.size() > 3 ? flags : Words{},
                        "--help lists the options; the program's own go after its name")};
}

void declare(CLI::App& app, const Option& option) {
  const std::string names =
      (option.letter != 0 ? fmt::format("-{},--", option.letter) : "--") + std::string(option.name);
  if (option.value.empty()) {
    app.add_flag(names)->description(std::string(option.help))->take_all();
  } else {
    // One word each time: a vector option would swallow SPEC, and split "[1,2]".
    app.add_option(names)
        ->description(std::string(option.help))
        ->type_name(std::string(option.value))
        ->allow_extra_args(false)
        ->take_all();
  }
}

/// Has CLI11 read the options. Declaring only those that occur keeps a dry run quick.
std::vector<SettingText> read_options(const std::vector<Option>& options, const std::vector<SettingText>& split_off) {
  CLI::App app;
  app.set_help_flag();
  Words words;
  for (const auto& [name, values, flag, is_list, is_switch, source] : split_off) {
    if (app.get_option_no_throw(flag) == nullptr) declare(app, *find_option(options, flag));
    // The attached form keeps a value that starts with a dash a value.
    append(words, values[0].empty() ? Words{flag, ""} : Words{flag + "=" + values[0]});
  }
  std::reverse(words.begin(), words.end());
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    throw Error(error.what(), "--help lists the options");
  }
  std::vector<SettingText> given;
  std::map<const CLI::Option*, std::size_t> taken;
  for (const CLI::Option* option : app.parse_order()) {
    const std::string& name = option->get_lnames().front();
    given.push_back({name, {option->results().at(taken[option]++)}, "--" + name});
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

ParsedWords split_words(const std::vector<Option>& options, const Words& words, const StartsProgram& starts_program) {
  ParsedWords parsed;
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (word->size() < 2 || word->front() != '-' || decimal(word->substr(1, 1))) {
      if (!starts_program || starts_program(parsed.positionals)) break;
      parsed.positionals.push_back(*word);
      continue;
    }
    auto [flag, value] = split_once(*word, '=');
    const Option* option = find_option(options, flag);
    const bool negated = option == nullptr && flag.starts_with("--no-");
    if (negated) option = find_option(options, "--" + flag.substr(5));
    if (option == nullptr || (negated && !option->value.empty())) throw unknown_option(options, flag);

    if (option->value.empty()) {
      const bool on = flag == *word || from_origin(flag, [&text = value] { return parse_switch(text); });
      value = on != negated ? "true" : "false";
    } else if (flag == *word) {
      if (++word == words.end())
        throw Error(fmt::format("{} needs a value", flag), fmt::format("write {} {}", flag, option->value));
      value = *word;
    }
    const std::string name(option->name);
    parsed.options.push_back({name, {value}, "--" + name});
  }
  parsed.rest.assign(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  return parsed;
}

// CLI11 must not see the program's words: it would take their options and verbs for ours.
ParsedWords parse_words(const std::vector<Option>& options, const Words& words, const StartsProgram& starts_program) {
  ParsedWords parsed = split_words(options, words, starts_program);
  parsed.options = read_options(options, parsed.options);
  return parsed;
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
