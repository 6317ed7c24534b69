#include "model/code_text.hpp"

#include <array>
#include <optional>

#include "base/command_words.hpp"

namespace launch {
namespace {

struct Language {
  std::string_view interpreter;  ///< A version may follow.
  std::string_view flags;        ///< Each takes code, and may end a bundle, as in: perl -ne CODE.
  std::string_view expanding;
};

constexpr std::array<Language, 7> languages = {{{"python", "c", ""},
                                                {"perl", "eE", "$@"},
                                                {"ruby", "e", "#"},
                                                {"julia", "e", "$"},
                                                {"Rscript", "e", ""},
                                                {"R", "e", ""},
                                                {"node", "e", ""}}};

const Language* language_of(const std::string& program) {
  const std::string name = plain_name(program);
  for (const Language& language : languages) {
    if (language.interpreter == name) return &language;
  }
  return nullptr;
}

struct Quote {
  std::size_t at = 0;
  std::string_view marks;  ///< One, or three.
};

/// That of the string which is open at the end of `code`; nothing where none is.
std::optional<Quote> open_quote(std::string_view code) {
  std::optional<Quote> open;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const std::string_view rest = code.substr(at);
    if (code[at] == '\\') {
      ++at;
    } else if (open && rest.starts_with(open->marks)) {
      at += open->marks.size() - 1;
      open.reset();
    } else if (!open && (code[at] == '\'' || code[at] == '"')) {
      const bool is_triple = rest.starts_with(std::string(3, code[at]));
      open = {at, rest.substr(0, is_triple ? 3 : 1)};
      at += open->marks.size() - 1;
    }
  }
  return open;
}

}  // namespace

std::vector<CodeText> find_code_texts(const Words& command) {
  std::vector<CodeText> texts;
  const Language* language = nullptr;
  for (std::size_t at = 0; at + 1 < command.size(); ++at) {
    const std::string& word = command[at];
    if (!word.starts_with('-')) {
      language = language_of(word);
    } else if (language == nullptr || word.starts_with("--")) {
      continue;
    } else if (language->flags.find(word.back()) != std::string_view::npos) {
      texts.push_back({++at, language->expanding});
      // Python takes all that follows for the code's arguments.
      if (language->flags == "c") break;
    } else if (contains(Words{"-W", "-X", "-I", "-r"}, word) && !command[at + 1].starts_with('-')) {
      ++at;  // The option's value.
    }
  }
  return texts;
}

bool breaks_open_string(const CodeText& code, std::string_view before, std::string_view value) {
  const std::optional<Quote> open = open_quote(before);
  if (!open) return false;
  const char mark = open->marks.front();
  if (contains(value, open->marks) || value.ends_with(mark)) return true;
  std::string special = "\\";
  if (open->marks.size() == 1) special += '\n';
  if (mark == '"') special += code.expanding;
  const bool is_f_string = before.substr(0, open->at).ends_with('f');
  if (is_f_string) special += "{}";
  return value.find_first_of(special) != std::string_view::npos;
}

}  // namespace launch
