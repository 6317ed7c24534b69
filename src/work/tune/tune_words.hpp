#pragma once

#include "settings/configuration.hpp"
#include "settings/options.hpp"
#include "work/tune/candidates.hpp"

/// The words of `launch tune` stand in an Invocation's place for the program, so that a recipe holds them:
/// NODES [OWN OPTIONS] -- PROGRAM...
namespace launch {

/// Those that belong to this verb, and are no settings.
const std::vector<Option>& tune_options();

/// `words` follow the verb: NODES and the program.
Words tune_words(const ParsedWords& parsed, const Words& words);

struct TuneCommand {
  Configuration config;  ///< For the program. Its request has no SPEC or grid.
  TuneRequest tune;
};

TuneCommand configure_tuning(Invocation invocation);

/// The program that follows "--".
Words tuned_program(const Words& words);

}  // namespace launch
