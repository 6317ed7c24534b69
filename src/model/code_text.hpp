#pragma once

#include <vector>

#include "base/text.hpp"

/// Code on a command line in another language than the shell's, as in: python3 -c CODE.
namespace launch {

struct CodeText {
  std::size_t position = 0;  ///< Of its word in the command.
  /// The characters that mean something between double quotes, besides the quote and the backslash.
  std::string_view expanding;
};

/// Knows Python, Perl, Ruby, R, Julia and Node.js.
std::vector<CodeText> find_code_texts(const Words& command);

/// Whether `value` would end, or be changed in, the string that is open after `before`. False where none is open.
bool breaks_open_string(const CodeText& code, std::string_view before, std::string_view value);

}  // namespace launch
