#include "model/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include "base/command.hpp"
#include "base/command_words.hpp"
#include "base/error.hpp"
#include "base/shell_syntax.hpp"
#include "model/code_text.hpp"
#include "model/job_request.hpp"

namespace launch {
namespace {

using NamedValue = TaskValues::value_type;

/// `render` gets a value and the place of its token.
std::string replace_tokens(std::string_view text, const TaskValues& values,
                           const std::function<std::string(const NamedValue&, std::size_t)>& render) {
  std::string filled;
  std::size_t done = 0;
  for (auto at = text.find("%%"); at != std::string_view::npos; at = text.find("%%", std::max(done, at + 1))) {
    const auto found = std::find_if(values.begin(), values.end(), [&](const NamedValue& value) {
      return text.substr(at).starts_with(token_for(value.first));
    });
    if (found == values.end()) continue;
    filled.append(text.substr(done, at - done)).append(render(*found, at));
    done = at + token_for(found->first).size();
  }
  return filled.append(text.substr(done));
}

std::string quoted_value(const NamedValue& named, Quoting quoting) {
  const auto& [name, value] = named;
  // An empty cell of a table must stay a word, or the later ones would move up.
  if (value.empty() && quoting == Quoting::none) return "''";
  if (is_plain_value(value) || (quoting == Quoting::comment && !contains(value, "\n"))) return value;
  if (quoting == Quoting::none) return shell_word(value);
  if (quoting == Quoting::single_quotes) return replace_all(value, "'", R"('\'')");
  if (quoting == Quoting::double_quotes) return '"' + shell_word(value) + '"';
  throw Error(fmt::format("{} stands in shell text where no quotes would keep the value {} as text", token_for(name),
                          in_quotes(value)),
              name == "VALUE" ? "write \"$LAUNCH_VALUE\" there"
                              : fmt::format("give --env {0}={1}, and write \"${0}\" there", name, token_for(name)));
}

/// Empty quotes keep a value from joining its neighbours, as 1 would in $name1 and in 1>file.
std::string kept_apart(std::string value, std::string_view before, std::string_view after, Quoting quoting) {
  if (quoting != Quoting::none && quoting != Quoting::double_quotes) return value;
  const std::size_t dollar = before.rfind('$');
  if (dollar != std::string_view::npos && is_variable_name(before.substr(dollar + 1))) value.insert(0, "\"\"");
  if (quoting == Quoting::none && after.find_first_of("<>") == 0) value += "\"\"";
  return value;
}

std::string shell_text_with_values(std::string_view text, bool is_posix, const TaskValues& values) {
  const auto is_whole_text = [&](const NamedValue& value) { return trim(text) == token_for(value.first); };
  if (std::any_of(values.begin(), values.end(), is_whole_text) || !contains(text, "%%"))
    return with_values(text, values);
  const ShellSyntax syntax = scan_shell_text(text);
  return replace_tokens(text, values, [&](const NamedValue& value, std::size_t at) {
    const Quoting quoting = is_posix ? syntax.quoting[at] : Quoting::other;
    return kept_apart(quoted_value(value, quoting), text.substr(0, at), text.substr(at + token_for(value.first).size()),
                      quoting);
  });
}

std::string code_with_values(std::string_view text, const CodeText& code, const TaskValues& values) {
  return replace_tokens(text, values, [&](const NamedValue& named, std::size_t at) {
    const auto& [name, value] = named;
    if (!breaks_open_string(code, text.substr(0, at), value)) return value;
    throw Error(fmt::format("{} stands in a string of the program's code, where the value {} would not stay text",
                            token_for(name), in_quotes(value)),
                fmt::format("give {} as an argument after the code, and have the code read that", token_for(name)));
  });
}

/// The name of the token that starts at `at`; empty for none.
std::string_view token_name_at(std::string_view text, std::size_t at) {
  const std::size_t end = text.find("%%", at + 2);
  const std::string_view name = text.substr(at + 2, end - at - 2);
  // No token of ours has a hyphen, but one that is misspelt may.
  const bool is_name = !name.starts_with('-') && !name.ends_with('-') && is_variable_name(replace_all(name, "-", "_"));
  return end != std::string_view::npos && is_name ? name : "";
}

/// As %%Y%% in +%%Y%%m, where the closing %% starts the next field.
bool is_format_field(std::string_view name, std::string_view after) {
  const bool is_field = name.size() == 1 || (name.size() == 2 && contains("YymdjFHMST", name.substr(0, 1)));
  return is_field && !after.empty() && std::isalpha(static_cast<unsigned char>(after.front())) != 0;
}

/// As in LIKE '%%smith%%'.
bool is_sql_pattern(std::string_view before) {
  constexpr std::size_t looked_at = 200;
  const std::string recent = lower_case(before.substr(before.size() - std::min(looked_at, before.size())));
  const Words words = split_on_space(recent.substr(0, recent.find_last_not_of("'\"\\( ") + 1));
  const bool follows_like = !words.empty() && (words.back() == "like" || words.back() == "ilike");
  return follows_like || (contains(words, "where") && (contains(words, "like") || contains(words, "ilike")));
}

}  // namespace

std::string with_values(std::string_view text, const TaskValues& values) {
  return replace_tokens(text, values, [](const NamedValue& value, std::size_t /*at*/) { return value.second; });
}

Words command_with_values(Words command, const TaskValues& values) {
  const std::vector<ShellText> texts = find_shell_texts(command);
  const std::vector<CodeText> codes = find_code_texts(command);
  auto code = codes.begin();
  auto text = texts.begin();
  for (std::size_t at = 0; at < command.size(); ++at) {
    if (text != texts.end() && text->position == at) {
      command[at] = shell_text_with_values(command[at], text->is_posix, values);
      ++text;
    } else if (code != codes.end() && code->position == at) {
      command[at] = code_with_values(command[at], *code, values);
      ++code;
    } else {
      command[at] = with_values(command[at], values);
    }
  }
  return command;
}

bool runs_value_as_command(const Words& command) {
  const std::vector<ShellText> texts = find_shell_texts(command);
  return std::any_of(texts.begin(), texts.end(),
                     [&](const ShellText& text) { return trim(command[text.position]) == value_token; });
}

bool is_plain_value(std::string_view value) {
  // A blank of the job's starts with a NUL, and becomes a number.
  if (value.starts_with('\0')) return true;
  const auto is_plain = [](unsigned char c) {
    return c >= 0x80 || std::isalnum(c) != 0 || contains("_-+=@%:,./", std::string(1, static_cast<char>(c)));
  };
  return !value.starts_with('=') && std::all_of(value.begin(), value.end(), is_plain);
}

Words undefined_tokens(std::string_view text, const Words& defined) {
  Words names;
  for (auto at = text.find("%%"); at != std::string_view::npos; at = text.find("%%", at + 1)) {
    const std::string_view name = token_name_at(text, at);
    if (name.empty()) continue;
    const std::size_t end = at + name.size() + 4;
    if (!contains(defined, name)) {
      if (is_format_field(name, text.substr(end)) || is_sql_pattern(text.substr(0, at))) continue;
      names.emplace_back(name);
    }
    at = end - 1;
  }
  return names;
}

std::string with_literal_tokens(std::string_view text) {
  std::string result(text);
  for (auto at = result.find("%%:"); at != std::string::npos; at = result.find("%%:", at + 1)) {
    // One byte on, the colon stands where a token has its second %.
    if (!token_name_at(result, at + 1).empty()) result.erase(at + 2, 1);
  }
  return result;
}

}  // namespace launch
