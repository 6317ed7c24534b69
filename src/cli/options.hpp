#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/model/machine.hpp"

namespace launch {

struct Option {
  std::string_view name;   ///< Without dashes.
  std::string_view value;  ///< What its value is called; empty for a switch, which also has a --no- form.
  std::string_view help;
  char letter = 0;
};

struct ParsedWords {
  std::vector<SettingText> options;  ///< In order, each with one value: "true" or "false" for a switch.
  Words positionals;
  Words rest;  ///< The program and its arguments, untouched.

  /// The last value given for `name`; null where there is none.
  const std::string* find(std::string_view name) const;
  bool has(std::string_view name) const;
};

/// `starts_program` is asked of each word that is no option, given the positionals before it. "--" starts it too.
ParsedWords parse_words(const std::vector<Option>& options, const Words& words,
                        const std::function<bool(const Words&)>& starts_program);
/// For a command whose first word that is no option is the program.
ParsedWords parse_words(const std::vector<Option>& options, const Words& words);

/// A line or two for each option.
std::string describe_options(const std::vector<Option>& options);

}  // namespace launch
