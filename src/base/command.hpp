#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace launch {

using Environment = std::map<std::string, std::string, std::less<>>;

/// The value of a variable; empty where it is not set.
std::string value_of(const Environment& environment, std::string_view name);

/// Changes to an inherited environment.
struct EnvironmentChanges {
  Environment set;
  Words unset;  ///< A last * matches any end.

  void apply_to(Environment& environment) const;
};

/// A program to run. It stays a list of words until `shell_text` renders it.
struct Command {
  Words argv;
  EnvironmentChanges env;
  std::string directory;         ///< Where it runs; empty for the caller's directory.
  std::string input_file;        ///< Its standard input; empty for the usual one.
  bool ignores_sigpipe = false;  ///< Only `sys::capture` heeds it.

  void add(std::string word) { argv.push_back(std::move(word)); }
  void add(std::string flag, std::string value);
  void add(std::string flag, std::int64_t value) { add(std::move(flag), std::to_string(value)); }
  /// Adds the flag and its value, unless the value is empty or 0.
  void add_if_set(std::string flag, std::string value);
  void add_if_set(std::string flag, std::int64_t value);
  void append(const Words& words) { launch::append(argv, words); }
};

/// What a finished command said.
struct Reply {
  int status = 0;
  std::string output;
  std::string errors;
  bool was_killed = false;
};

/// `word`, quoted where a POSIX shell would otherwise change it.
std::string shell_word(std::string_view word);
std::string shell_words(const Words& words);
/// One shell command that does what `command` describes.
std::string shell_text(const Command& command);

/// Splits at white space, with quotes and backslashes as in a shell. Nothing is expanded.
Words split_shell_words(std::string_view text);
/// The same, in groups that end at each semicolon outside quotes. A last semicolon starts no group.
std::vector<Words> split_shell_groups(std::string_view text);
/// The same, in lines that a backslash continues. A $ outside quotes becomes a NUL, which no word otherwise holds.
std::vector<Words> split_shell_lines(std::string_view text);

bool is_variable_name(std::string_view name);

}  // namespace launch
