#include "launch/model/code_text.hpp"

#include <array>

namespace launch {
namespace {

struct Language {
  std::string_view interpreter;  ///< A version may follow.
  char flag;                     ///< It takes the code, and may end a bundle, as in: perl -ne CODE.
  std::string_view expanding;
};

constexpr std::array<Language, 7> languages = {{{"python", 'c', ""},
                                                {"perl", 'e', "$@"},
                                                {"ruby", 'e', "#"},
                                                {"julia", 'e', "$"},
                                                {"Rscript", 'e', ""},
                                                {"R", 'e', ""},
                                                {"node", 'e', ""}}};

const Language* language_of(const std::string& program) {
  std::string name = base_name(program);
  name.erase(name.find_last_not_of("0123456789.") + 1);
  for (const Language& language : languages) {
    if (language.interpreter == name) return &language;
  }
  return nullptr;
}

/// Where the string that is open at the end of `code` has its quote; nothing where none is.
std::optional<std::size_t> open_quote(std::string_view code) {
  std::optional<std::size_t> open;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at] == '\\') {
      ++at;
    } else if (open && code[at] == code[*open]) {
      open.reset();
    } else if (!open && (code[at] == '\'' || code[at] == '"')) {
      open = at;
    }
  }
  return open;
}

}  // namespace

std::optional<CodeText> find_code_text(const Words& command) {
  const Language* language = nullptr;
  for (std::size_t at = 0; at + 1 < command.size(); ++at) {
    const std::string& word = command[at];
    if (!word.starts_with('-')) {
      language = language_of(word);
    } else if (language != nullptr && !word.starts_with("--") && word.ends_with(language->flag)) {
      return CodeText{at + 1, language->expanding};
    }
  }
  return std::nullopt;
}

bool breaks_open_string(const CodeText& code, std::string_view before, std::string_view value) {
  const std::optional<std::size_t> open = open_quote(before);
  if (!open) return false;
  const char quote = before[*open];
  std::string special = {quote, '\\', '\n'};
  if (quote == '"') special += code.expanding;
  const bool is_f_string = before.substr(0, *open).ends_with('f');
  if (is_f_string) special += "{}";
  return value.find_first_of(special) != std::string_view::npos;
}

}  // namespace launch
