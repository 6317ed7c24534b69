#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/command.hpp"
#include "base/error.hpp"
#include "settings/parts.hpp"
#include "settings/settings.hpp"
#include "settings/slurm_counts.hpp"

namespace launch {
namespace {

bool looks_like_spec(const std::string& word) {
  return word.find_first_of("0123456789-") == 0 || contains(word, ":") || word.starts_with(' ');
}

Error neither_spec_nor_verb(const std::string& word, const LookUp& look_up) {
  if (word == "watch" || word == "follow") {
    return {"launch has no verb " + word, "launch logs --follow shows a run's output, and launch status its state"};
  }
  const std::string what = fmt::format("{} on the command line is neither a SPEC nor a verb", in_quotes(word));
  std::string as_program = "put NODES[:RANKS] before the program, as in: launch 1 " + shell_word(word);
  if (contains(word, "."))
    as_program += "\n  a batch script needs no SPEC, but must exist and have lines such as #SBATCH";
  const bool is_program = contains(word, "/") || contains(word, ".") || look_up(word) != Named::nothing;
  const Words verbs = verb_names();
  if (const std::string* nearest = nearest_choice(word, verbs)) {
    const std::string question = fmt::format("did you mean {}?", *nearest);
    return {what, is_program ? question + " Or " + as_program : question};
  }
  if (is_program) return {what, as_program};
  // Other tools have such a verb, and the program follows it.
  if (contains(Words{"submit", "start", "exec"}, word)) {
    return {what, "a job needs no verb: put NODES[:RANKS] before the program, as in: launch 2:4 prog.py"};
  }
  return {what, fmt::format("the verbs are {}\n  to run a program, {}", join(verbs, ", "), as_program)};
}

/// Whether our own words end before `word`. `before` begins with the verb or the SPEC.
bool program_follows(const Words& before, const std::string& word) {
  const Verb* verb = find_verb(before.front());
  if (verb == nullptr || verb->takes == Takes::programs) return true;
  const bool takes_program = verb->takes == Takes::spec_then_program || verb->takes == Takes::word_then_program;
  // -N may have stood for the SPEC.
  const bool lacks_spec = verb->takes == Takes::spec_then_program && !looks_like_spec(word) && word != together_word;
  return takes_program && (before.size() > 1 || lacks_spec);
}

/// Options may stand before the verb, so the flags of all verbs are known here.
std::vector<Option> every_option() {
  std::vector<Option> options = {{"help", "", "", 'h'}, {"version", "", "", 'V'}};
  options.insert(options.end(), count_options().begin(), count_options().end());
  for (const Verb& verb : all_verbs()) options.insert(options.end(), verb.flags.begin(), verb.flags.end());
  for (const Setting& setting : all_settings()) options.push_back(setting.option);
  return options;
}

/// A script may be called 01_align.sh, but a file called 2 does not make that less of a SPEC.
bool is_batch_script(const std::string& word, const LookUp& look_up) {
  const bool is_spec = split_once(word, ':').first.find_first_not_of("0123456789/ ") == std::string::npos;
  return !is_spec && look_up(word) == Named::batch_script;
}

ParsedWords parse_own_words(const Words& words, const LookUp& look_up) {
  return parse_words(every_option(), words, [&](const Words& before, const std::string& word) {
    if (!before.empty()) return program_follows(before, word);
    return find_verb(word) == nullptr && (!looks_like_spec(word) || is_batch_script(word, look_up));
  });
}

/// The verbs for which `given` is a flag of their own. A switch that is turned off asks for nothing, so has none.
Words owners_of(const SettingText& given, const ParsedWords& parsed) {
  Words owners;
  for (const Verb& verb : all_verbs()) {
    for (const Option& flag : verb.flags) {
      const bool is_off = flag.value.empty() && !parsed.has(flag.name);
      if (flag.name == given.name && !is_off) owners.emplace_back(verb.name);
    }
  }
  return owners;
}

std::string way_out_for_flag(const std::string& name) {
  if (name == "task") return "did you mean --tasks?";
  if (name == "node") return "did you mean --nodes?";
  if (name == "timeout") return "did you mean --time?";
  if (name == "ranks") return "ranks go in SPEC: 2:4 is two nodes with four ranks each";
  return "leave it out";
}

/// `verb` is empty for a job.
void refuse_flags_of_other_verbs(const ParsedWords& parsed, std::string_view verb) {
  for (const SettingText& given : parsed.options) {
    const Words owners = owners_of(given, parsed);
    if (owners.empty() || contains(owners, verb)) continue;
    throw Error(fmt::format("--{} is for launch {}", given.name, join(owners, ", ")), way_out_for_flag(given.name));
  }
}

Invocation settings_among(const ParsedWords& parsed) {
  Invocation invocation;
  for (const SettingText& option : parsed.options) {
    (find_setting(option.name) != nullptr ? invocation.flags : invocation.verb_flags).push_back(option);
  }
  return invocation;
}

void refuse_wrong_words(const Verb& verb, const Words& words) {
  if (words.empty() && !verb.needs.empty()) {
    throw Error(fmt::format("launch {} needs {}", verb.name, verb.needs),
                fmt::format("write: launch {} {}", verb.name, verb.usage));
  }
  const bool handler_checks = verb.takes == Takes::word_then_spec || verb.takes == Takes::what_handler_accepts;
  if (words.empty() || verb.takes == Takes::programs || handler_checks) return;
  const bool has_too_many = verb.takes == Takes::nothing || (verb.takes == Takes::one_word && words.size() > 1);
  if (has_too_many) {
    throw Error(fmt::format("launch {} does not take {}", verb.name, in_quotes(words.back())),
                fmt::format("see launch {} --help", verb.name));
  }
  // An empty "$id" must not come to mean the latest run.
  const auto is_empty = [](const std::string& word) { return trim(word).empty(); };
  if (std::any_of(words.begin(), verb.takes == Takes::runs ? words.end() : words.begin() + 1, is_empty)) {
    throw Error(fmt::format("launch {} was given an empty word", verb.name), "check the variable that should hold it");
  }
}

Error sized_twice(const std::string& first, const std::string& second) {
  return {fmt::format("both {} and {} say how many ranks to start", first, second),
          "give NODES:RANKS or the flags, and not both"};
}

/// The SPEC that the words give, in whatever way. `typed` is empty where no word stands for it.
std::string spec_of(const std::string& typed, Invocation& invocation) {
  const std::vector<SettingText> counts = count_flags(invocation.verb_flags);
  if (!counts.empty() && !typed.empty() && !typed.starts_with("-n ")) throw sized_twice(typed, counts.front().spelling);
  return spec_with_counts(typed, counts, invocation.flags);
}

void take_counts(VerbCall& call) {
  const std::vector<SettingText> counts = count_flags(call.invocation.verb_flags);
  if (counts.empty()) return;
  if (call.verb->takes == Takes::spec_then_program) {
    if (call.parsed.positionals.size() < 2) call.words.insert(call.words.begin(), "");
    call.words.front() = spec_of(call.word(), call.invocation);
  } else if (call.verb->takes != Takes::word_then_spec) {
    throw Error(fmt::format("launch {} does not take {}", call.verb->name, counts.front().spelling),
                fmt::format("see launch {} --help", call.verb->name));
  }
}

VerbCall call_of_verb(const Verb& verb, const ParsedWords& parsed) {
  VerbCall call{.verb = &verb, .invocation = settings_among(parsed), .parsed = parsed};
  call.words.assign(parsed.positionals.begin() + 1, parsed.positionals.end());
  append(call.words, parsed.rest);
  take_counts(call);
  if (verb.check != nullptr) verb.check(call);
  refuse_wrong_words(verb, call.words);
  return call;
}

/// A second word that says how many ranks to start; empty where there is none.
std::string second_spec(const ParsedWords& parsed) {
  if (parsed.positionals.size() > 1) return parsed.positionals[1];
  const bool has_spec_word = !parsed.positionals.empty() && !parsed.positionals.front().starts_with("-n ");
  if (has_spec_word || parsed.rest.empty()) return "";
  const std::string& program = parsed.rest.front();
  return decimal(split_once(program, ':').first) ? program : "";
}

bool asks_for_script(const ParsedWords& parsed, const LookUp& look_up) {
  const Words& own = parsed.positionals;
  const bool has_spec = own.size() > 1 || (own.size() == 1 && !own.front().starts_with("-n "));
  return !has_spec && !parsed.rest.empty() && is_batch_script(parsed.rest.front(), look_up);
}

/// -N and -n are then for the scheduler.
Invocation call_of_script(const ParsedWords& parsed) {
  refuse_flags_of_other_verbs(parsed, "");
  Invocation invocation = settings_among(parsed);
  invocation.program = parsed.rest;
  if (parsed.positionals.empty()) return invocation;
  invocation.verb_flags.push_back({"ntasks", {parsed.positionals.front().substr(3)}, "-n"});
  return invocation;
}

Invocation call_of_job(ParsedWords parsed, const LookUp& look_up) {
  if (asks_for_script(parsed, look_up)) return call_of_script(parsed);
  Invocation invocation = settings_among(parsed);
  invocation.spec = spec_of(parsed.positionals.empty() ? "" : parsed.positionals.front(), invocation);
  if (invocation.spec.empty()) {
    const bool has_word = !parsed.rest.empty() && !parsed.rest.front().starts_with('-');
    if (has_word && !looks_like_spec(parsed.rest.front())) throw neither_spec_nor_verb(parsed.rest.front(), look_up);
    throw Error("no SPEC is given", "put NODES[:RANKS] before the program, as in: launch 2:4 prog.py");
  }
  if (const std::string second = second_spec(parsed); !second.empty()) {
    throw sized_twice(parsed.positionals.empty() ? "-N" : parsed.positionals.front(), second);
  }
  refuse_flags_of_other_verbs(parsed, "");
  invocation.program = std::move(parsed.rest);
  return invocation;
}

}  // namespace

CommandLine read_command_line(const Words& words, const LookUp& look_up) {
  if (words.empty()) throw Error("no SPEC or verb is given", "try: launch 1:2 hostname, or launch --help");
  ParsedWords parsed = parse_own_words(words, look_up);
  const Verb* verb = parsed.positionals.empty() ? nullptr : find_verb(parsed.positionals.front());
  if (parsed.has("help")) return HelpCall{verb == nullptr ? "" : std::string(verb->name)};
  if (parsed.has("version")) return VersionCall{};
  if (verb == nullptr) return call_of_job(std::move(parsed), look_up);
  refuse_flags_of_other_verbs(parsed, verb->name);
  return call_of_verb(*verb, parsed);
}

}  // namespace launch
