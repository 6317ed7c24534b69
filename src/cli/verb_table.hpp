// The one table of verbs. Dispatch, each verb's help, the manual page and the completions all follow from it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "settings/configuration.hpp"
#include "settings/options.hpp"

namespace launch {

struct Verb;

/// A verb as it was typed.
struct VerbCall {
  const Verb* verb = nullptr;
  Words words;            ///< Those that follow the verb, without our options.
  Invocation invocation;  ///< The settings among the options.
  ParsedWords parsed;     ///< Every option, the verb's own flags too.

  /// The first of `words`; empty where there is none.
  std::string word() const;
};

/// Which words may follow a verb.
enum class Takes {
  nothing,
  one_word,              ///< At most one.
  word_then_program,     ///< Our options end where the program starts.
  programs,              ///< Our options end at the first word.
  what_handler_accepts,  ///< The handler refuses the rest.
};

/// The line of the first help page that names a verb.
enum class VerbGroup { starting, runs, set_up };

/// A setting that a verb's help shows.
struct VerbSetting {
  std::string_view name;
  std::string_view help;  ///< What it means to this verb; empty for the setting's own help.
};

struct Verb {
  std::string_view name;
  VerbGroup group = VerbGroup::set_up;
  std::string_view usage;        ///< What follows the name.
  std::string_view summary;      ///< One line, without a full stop.
  std::string_view description;  ///< Whole lines of at most 80 columns.
  std::string_view example;      ///< A command.
  std::vector<Option> flags;     ///< Its own, which are no settings. A verb that does not list a flag refuses it.
  std::vector<VerbSetting> settings;
  Takes takes = Takes::nothing;
  std::string_view needs;  ///< What its first word is, where that must be given.
  Words choices;           ///< What to complete its first word from.
  /// Refusals of its own, which need only the command line. May be null.
  void (*check)(const VerbCall& call) = nullptr;
  /// Returns the exit status. Null only where `check` refuses every call.
  int (*run)(const VerbCall& call) = nullptr;
};

/// The verbs for users. Those that only job scripts call are in `run_helper`.
const std::vector<Verb>& all_verbs();
/// Null for any other word.
const Verb* find_verb(std::string_view name);
Words verb_names();

}  // namespace launch
