#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/machine.hpp"

namespace launch {

struct Option {
  std::string_view name;   ///< Without dashes.
  std::string_view value;  ///< What its value is called; empty for a switch, which also has a --no- form.
  std::string_view help;
  char letter = 0;
  std::string_view alias;  ///< Another long name for it.
};

struct ParsedWords {
  std::vector<SettingText> options;  ///< In order, each with one value: "true" or "false" for a switch.
  Words positionals;
  Words rest;  ///< The program and its arguments, untouched.

  /// The last value given for `name`; null where there is none.
  const std::string* find(std::string_view name) const;
  bool has(std::string_view name) const;
  /// `rest`; refuses a command line without one.
  const Words& program() const;
};

/// Asked of each word that is no option, after the positionals before it. Where it is empty, the first such word starts
/// the program. "--" always does. Where it is not empty, "-n N" is one positional, and "-m MODULE" starts the program.
using StartsProgram = std::function<bool(const Words&, const std::string&)>;

ParsedWords parse_words(const std::vector<Option>& options, const Words& words,
                        const StartsProgram& starts_program = {});

/// A line or two for each option.
std::string describe_options(const std::vector<Option>& options);

}  // namespace launch
