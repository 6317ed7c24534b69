#include "model/log_names.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <functional>
#include "base/error.hpp"
#include "base/text.hpp"

namespace launch {

std::string with_log_fields(std::string_view pattern, const std::function<std::string(char, std::size_t)>& field) {
  constexpr std::int64_t widest = 10;  // As in Slurm.
  std::string name;
  for (auto at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%')) {
    name += pattern.substr(0, at);
    const std::size_t end = std::min(pattern.size(), pattern.find_first_not_of("0123456789", at + 1));
    const std::int64_t width = std::min(widest, decimal(pattern.substr(at + 1, end - at - 1)).value_or(0));
    const char letter = end < pattern.size() ? pattern[end] : ' ';
    name += letter == '%' ? "%" : field(letter, static_cast<std::size_t>(width));
    pattern.remove_prefix(std::min(pattern.size(), end + 1));
  }
  return name.append(pattern);
}

std::string log_name(std::string_view pattern, const LogFields& fields) {
  return with_log_fields(pattern, [&](char letter, std::size_t width) {
    if (!fields.contains(letter)) return std::string(1, unknown_field);
    const std::string& value = fields.at(letter);
    const bool is_padded = decimal(value) && value.size() < width;
    return is_padded ? std::string(width - value.size(), '0') + value : value;
  });
}

std::string log_letters(std::string_view pattern) {
  std::string letters;
  with_log_fields(pattern, [&](char letter, std::size_t /*width*/) { return letters += letter; });
  return letters;
}

std::string literal_log_pattern(std::string_view text) { return replace_all(text, "%", "%%"); }

std::string known_directory(std::string_view name) {
  const std::size_t slash = name.substr(0, name.find(unknown_field)).rfind('/');
  return std::string(name.substr(0, slash == std::string_view::npos ? 0 : slash));
}

void check_log_pattern(const std::string& pattern) {
  if (std::any_of(pattern.begin(), pattern.end(), [](unsigned char c) { return c < ' '; })) {
    throw Error(in_quotes(pattern) + " has a control character", "keep the name to one line");
  }
  if (pattern.ends_with('/')) {
    throw Error(in_quotes(pattern) + " names a directory", "name a file in it, such as " + pattern + "%x-%j.out");
  }
  const std::string letters = log_letters(pattern);
  const std::size_t unknown = letters.find_first_not_of("jxAaNu");
  if (unknown == std::string::npos) return;
  throw Error(fmt::format("{} has %{}, which launch does not fill in", in_quotes(pattern), letters[unknown]),
              "use %j (id), %x (name), %A (array's id), %a (index), %u (user), %N (first host), or %% for a %");
}

bool tells_tasks_apart(std::string_view pattern) {
  return log_letters(pattern).find_first_of("aj") != std::string::npos;
}

}  // namespace launch
