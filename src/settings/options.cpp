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
    if (!flag.starts_with("--")) return flag.size() == 2 && flag[1] == option.letter;
    return flag.substr(2) == option.name || (!option.alias.empty() && flag.substr(2) == option.alias);
  });
  return found == options.end() ? nullptr : &*found;
}

/// "--gpus-per-rank 2 --gpu-type a100" for "gpu:a100:2" or "a100:2".
std::string our_gpu_flags(const std::string& value) {
  Words parts = split(value, ':');
  std::erase(parts, "gpu");
  const bool has_count = !parts.empty() && decimal(parts.back());
  std::string flags = "--gpus-per-rank " + (has_count ? parts.back() : "1");
  if (has_count) parts.pop_back();
  if (!parts.empty() && !parts.front().empty()) flags += " --gpu-type " + shell_word(parts.front());
  return flags;
}

/// Our form of a flag of sbatch's that means something else than any of ours. Empty for any other flag.
std::string our_form_of(const std::string& flag, const std::string& value) {
  if (flag == "--mail-user") return "did you mean --mail?";
  if (flag == "-c" || flag == "--cpus-per-task") {
    return fmt::format("write --cores-per-rank {}; it counts cores, where Slurm may count hardware threads",
                       decimal(value) ? value : "N");
  }
  if (flag == "--gpus-per-task") return "write " + our_gpu_flags(value);
  if (flag == "--gres" && !value.starts_with("gpu")) return "write --scheduler-arg " + shell_word("--gres=" + value);
  if (!contains(Words{"--gres", "--gpus", "-G", "--gpus-per-node"}, flag)) return "";
  return fmt::format("for one rank on a node, write {}; RANKS gpu, as in 2:gpu, gives a rank to each GPU of a node",
                     our_gpu_flags(value));
}

/// `value` is the word that would have been the option's value.
Error unknown_option(const std::vector<Option>& options, const std::string& word, const std::string& flag,
                     const std::string& value) {
  const std::string what = fmt::format("unknown option {} on the command line", in_quotes(flag));
  // The old scripts have few options, and their --help has them all.
  const bool is_launch = find_option(options, "--version") != nullptr;
  const std::string ours = our_form_of(flag, value);
  const std::string as_one_word = flag + (flag.size() > 2 ? "=" : "") + value;
  if (!ours.empty() && find_option(options, "--queue") != nullptr)
    return {what, ours + "\n  before a batch script, write --scheduler-arg " + shell_word(as_one_word)};
  Words flags;
  for (const auto& option : options) {
    flags.push_back(fmt::format("--{}", option.name));
    if (option.name == "gpu" || option.name == "openmp") flags.push_back(fmt::format("--no-{}", option.name));
  }
  const std::string fallback = fmt::format("{} lists the options; the program's own go after its name, or after --",
                                           is_launch ? "launch help all" : "--help");
  std::string way_out =
      suggest(flag.starts_with("--") ? flag : "-" + flag, flag.size() > 3 ? flags : Words{}, fallback);
  if (find_option(options, "--scheduler-arg") == nullptr) return {what, way_out};
  const char* more = flag != word ? "" : flag.starts_with("--") ? "[=VALUE]" : " [--scheduler-arg VALUE]";
  return {what, fmt::format("{}\n  for a flag of the scheduler, write: --scheduler-arg {}{}", way_out, shell_word(word),
                            more)};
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
  Words spellings;  ///< How each of `named` was typed.
  Words positionals;
  Words rest;
};

/// The N of mpirun's "-n N", "-np N" or "-nN". Leaves `word` at its last word.
std::optional<std::string> take_count(Words::const_iterator& word, Words::const_iterator end) {
  const auto [flag, attached] = split_once(*word, '=');
  if (word->starts_with("-n") && decimal(word->substr(2))) return word->substr(2);
  if (flag != "-n" && flag != "-np" && flag != "--np" && flag != "--ntasks") return std::nullopt;
  if (flag != *word) return attached;
  if (word + 1 == end) throw Error(flag + " needs a value", "write the number of ranks after it");
  return *++word;
}

/// The flag of `word`, and a value that is joined to it, as in --time=5 and -N2. Letters after a short flag are no
/// value, since mpirun's -ppn would then name a queue.
std::pair<std::string, std::string> flag_and_value(const std::string& word) {
  if (word.size() > 2 && word[1] != '-' && decimal(word.substr(2, 1))) return {word.substr(0, 2), word.substr(2)};
  return split_once(word, '=');
}

/// Adds the option at `word` to `division`, in a form that CLI11 reads as it is meant. Leaves `word` at its last word.
void take_option(const std::vector<Option>& options, Words::const_iterator& word, Words::const_iterator end,
                 Division& division) {
  const auto [flag, attached] = flag_and_value(*word);
  const Option* option = find_option(options, flag);
  if (option == nullptr) {
    throw unknown_option(options, *word, flag, flag == *word && word + 1 != end ? word[1] : attached);
  }
  division.named.push_back(option);
  division.spellings.push_back(flag);
  const std::string long_flag = fmt::format("--{}", option->name);
  if (option->value.empty()) {
    // CLI11 would read "-v=0" as three flags, and "--gpu=" as on.
    if (flag != *word) from_origin(flag, [&text = attached] { return parse_switch(text); });
    const bool is_long = flag.starts_with("--");
    division.option_words.push_back(is_long ? *word : long_flag + (flag == *word ? "" : "=" + attached));
  } else if (flag != *word) {
    // CLI11 2.1 would give "--env=" the next word, and "-t=5" the value "=5".
    append(division.option_words, {long_flag, attached});
  } else {
    division.option_words.push_back(long_flag);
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
    const std::string& flag = division.spellings.back();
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
    given.push_back(
        {.name = name, .values = {value}, .origin = "--" + name, .spelling = division.spellings.at(given.size())});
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
