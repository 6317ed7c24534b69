// Finds the words that may name files, in text that we do not parse. It finds too many rather than too few.

#pragma once

#include <string>
#include <string_view>
#include "base/command.hpp"

namespace launch {

/// A word of some text that may name a file.
struct TextWord {
  std::string text;
  std::string before;  ///< The word before it in its line, without a last "=".
  std::string first;   ///< The first word of its line.
};

/// Splits shell text, a program's source or a config file wherever a path may start or end. A quoted word counts as a
/// whole too. Lines that are comments are left out, but not a scheduler's directives.
std::vector<TextWord> words_in_text(std::string_view text);

/// The absolute path that `word` would name in `directory`, with ~ and $HOME filled in. Empty where it can name none.
std::string path_named_by(const std::string& word, const std::string& directory, const Environment& environment);

/// Whether the name is that of source code or a library.
bool is_source_name(std::string_view path);

/// Whether it is that of an object file or a library, which a build makes.
bool is_object_name(std::string_view path);

/// Whether it is a variable such as PYTHONPATH, which lists directories with code.
bool is_search_path(std::string_view name);

}  // namespace launch
