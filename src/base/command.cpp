#include "base/command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"

namespace launch {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

std::vector<Words> split_shell_text(std::string_view text, char separator, bool has_blanks = false) {
  std::vector<Words> groups(1);
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool continues = has_blanks && text.substr(i).starts_with("\\\n");
    if (quote == 0 && (trim({&c, 1}).empty() || continues || (separator != 0 && c == separator))) {
      in_word = false;
      if (continues) ++i;
      if (c == separator) groups.emplace_back();
      continue;
    }
    if (!in_word) groups.back().emplace_back();
    in_word = true;
    const bool escapes =
        c == '\\' && i + 1 < text.size() && (quote == 0 || (quote == '"' && contains("\"\\$`", text.substr(i + 1, 1))));
    if (escapes) {
      groups.back().back() += text[++i];
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else {
      groups.back().back() += has_blanks && quote == 0 && c == '$' ? '\0' : c;
    }
  }
  if (quote != 0) {
    throw Error(fmt::format("{} has a {} that is never closed", in_quotes(text), quote),
                "close the quote, or put a backslash before it");
  }
  if (groups.size() > 1 && groups.back().empty()) groups.pop_back();
  return groups;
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
