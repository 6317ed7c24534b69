#include "base/command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"

namespace launch {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// Splits text into groups of words, one character at a time, with the quotes and backslashes of a shell.
class ShellSplitter {
 public:
  /// `separator` ends a group; 0 for none. With `has_blanks`, a backslash continues a line, and a $ outside quotes
  /// becomes a NUL.
  ShellSplitter(std::string_view text, char separator, bool has_blanks)
      : text_(text), rest_(text), separator_(separator), has_blanks_(has_blanks) {}

  std::vector<Words> split() && {
    while (!rest_.empty()) {
      const char c = take();
      if (quote_ == 0) {
        read_unquoted(c);
      } else {
        read_quoted(c);
      }
    }
    if (quote_ != 0) {
      throw Error(fmt::format("{} has a {} that is never closed", in_quotes(text_), quote_),
                  "close the quote, or put a backslash before it");
    }
    if (groups_.size() > 1 && groups_.back().empty()) groups_.pop_back();
    return std::move(groups_);
  }

 private:
  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::string& word() { return groups_.back().back(); }

  void read_unquoted(char c) {
    const bool continues_line = has_blanks_ && c == '\\' && rest_.starts_with('\n');
    if (continues_line) {
      rest_.remove_prefix(1);
      in_word_ = false;
    } else if (separator_ != 0 && c == separator_) {
      groups_.emplace_back();
      in_word_ = false;
    } else if (trim({&c, 1}).empty()) {
      in_word_ = false;
    } else {
      read_in_word(c);
    }
  }

  void read_in_word(char c) {
    if (!in_word_) groups_.back().emplace_back();
    in_word_ = true;
    if (c == '\\' && !rest_.empty()) {
      word() += take();
    } else if (c == '\'' || c == '"') {
      quote_ = c;
    } else if (c == '$' && has_blanks_) {
      word() += '\0';
    } else {
      word() += c;
    }
  }

  void read_quoted(char c) {
    const bool may_escape = quote_ == '"' && c == '\\' && !rest_.empty();
    if (may_escape && contains("\"\\$`", rest_.substr(0, 1))) {
      word() += take();
    } else if (c == quote_) {
      quote_ = 0;
    } else {
      word() += c;
    }
  }

  std::string_view text_;
  std::string_view rest_;  ///< What is still to be read.
  char separator_;
  bool has_blanks_;
  std::vector<Words> groups_ = {Words{}};
  bool in_word_ = false;
  char quote_ = 0;  ///< The one that is open, if any.
};

std::vector<Words> split_shell_text(std::string_view text, char separator, bool has_blanks = false) {
  return ShellSplitter(text, separator, has_blanks).split();
}

}  // namespace

std::string value_of(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

void EnvironmentChanges::apply_to(Environment& environment) const {
  std::erase_if(environment, [this](const auto& variable) { return matches_any(unset, variable.first); });
  for (const auto& [name, value] : set) environment[name] = value;
}

void Command::add(std::string flag, std::string value) {
  add(std::move(flag));
  add(std::move(value));
}

void Command::add_if_set(std::string flag, std::string value) {
  if (!value.empty()) add(std::move(flag), std::move(value));
}

void Command::add_if_set(std::string flag, std::int64_t value) {
  if (value != 0) add(std::move(flag), value);
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](char c) { return is_alphanumeric(c) || contains("_-+=@%:,./", {&c, 1}); };
  // A leading = is a command look-up in zsh, where a dry run may be pasted.
  if (!word.empty() && word.front() != '=' && std::all_of(word.begin(), word.end(), is_plain)) return std::string(word);
  return fmt::format("'{}'", replace_all(word, "'", R"('\'')"));
}

std::string shell_words(const Words& words) {
  std::string text;
  for (const auto& word : words) text.append(text.empty() ? "" : " ").append(shell_word(word));
  return text;
}

std::string shell_text(const Command& command) {
  Words words;
  for (const auto& name : command.env.unset) append(words, {"-u", name});
  for (const auto& [name, value] : command.env.set) words.push_back(name + "=" + value);
  if (!words.empty()) words.insert(words.begin(), "env");
  append(words, command.argv);
  std::string text = shell_words(words);
  if (!command.input_file.empty()) text += " <" + shell_word(command.input_file);
  return command.directory.empty() ? text : fmt::format("(cd {} && {})", shell_word(command.directory), text);
}

Words split_shell_words(std::string_view text) { return split_shell_text(text, 0).front(); }

std::vector<Words> split_shell_groups(std::string_view text) { return split_shell_text(text, ';'); }

std::vector<Words> split_shell_lines(std::string_view text) { return split_shell_text(text, '\n', true); }

bool is_variable_name(std::string_view name) {
  return !name.empty() && !decimal(name.substr(0, 1)) &&
         std::all_of(name.begin(), name.end(), [](char c) { return is_alphanumeric(c) || c == '_'; });
}

}  // namespace launch
