#pragma once

#include <string_view>
#include <vector>

#include "settings/options.hpp"
#include "settings/request.hpp"

/// How a verb is described: for the parser, its help, the manual page and the completions.
namespace launch {

struct Verb;

/// A verb as it was typed.
struct VerbCall {
  const Verb* verb = nullptr;
  Words words;            ///< Those that follow the verb, without our options.
  Invocation invocation;  ///< The settings among the options, and the verb's own flags.
  ParsedWords parsed;     ///< Every option, the verb's own flags too.

  /// The first of `words`; empty where there is none.
  std::string word() const;
};

/// Which words may follow a verb.
enum class Takes {
  nothing,
  one_word,              ///< At most one.
  runs,                  ///< Any number of words, none of them empty.
  spec_then_program,     ///< Our options end where the program starts.
  word_then_program,     ///< Likewise, with another word in place of SPEC.
  word_then_spec,        ///< The handler checks both, and reads -N.
  programs,              ///< Our options end at the first word.
  what_handler_accepts,  ///< The handler refuses the rest.
};

/// The line of the first help page that names a verb.
enum class VerbGroup { starting, runs, other };

/// When a verb is carried out on another machine.
enum class Travels {
  never,
  if_typed,      ///< Under a typed --on.
  to_its_runs,   ///< Also where a run that it names was sent to one.
  with_project,  ///< Wherever a run would go, and with the same files.
  by_itself,     ///< It sees to that, as those do that start work.
};

/// A setting that a verb's help shows.
struct VerbSetting {
  std::string_view name;
  std::string_view help;  ///< What it means to this verb; empty for the setting's own help.
};

struct Verb {
  std::string_view name;
  VerbGroup group = VerbGroup::other;
  std::string_view usage;        ///< What follows the name.
  std::string_view summary;      ///< One line, without a full stop.
  std::string_view description;  ///< Whole lines of at most 80 columns.
  std::string_view example;      ///< A command.
  std::vector<Option> flags;     ///< Its own, which are no settings. A verb that does not list a flag refuses it.
  std::vector<VerbSetting> settings;
  Takes takes = Takes::nothing;
  Travels travels = Travels::never;
  std::string_view needs;  ///< What its first word is, where that must be given.
  Words choices;           ///< What to complete its first word from.
  /// Refusals of its own, which need only the command line. May be null.
  void (*check)(const VerbCall& call) = nullptr;
  /// Returns the exit status. Null for a verb of a kind of work, which starts that work.
  int (*run)(const VerbCall& call) = nullptr;
};

/// Those that start work of their own kind, from the table of kinds.
std::vector<Verb> verbs_of_kinds();

/// What a call of such a verb asks for. Its first word is SPEC or goes to `verb_words`, and the rest is the program.
Invocation invocation_of_work(const VerbCall& call);

}  // namespace launch
