#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>

namespace launch {
namespace {

constexpr std::string_view white_space = " \t\r\n\f\v";

/// The fewest slips that turn `a` into `b`: a letter added, dropped or replaced, or two neighbours swapped.
/// Row i holds the distances from the first i letters of `a` to each start of `b`; a swap looks two rows back.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> rows(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(rows[0].begin(), rows[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    rows[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = rows[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      rows[i][j] = std::min({rows[i - 1][j] + 1, rows[i][j - 1] + 1, replaced});
      const bool is_swap = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (is_swap) rows[i][j] = std::min(rows[i][j], rows[i - 2][j - 2] + 1);
    }
  }
  return rows.back().back();
}

std::string_view without_leading_dashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

/// How far `typed` is from `choice`; nothing where it is too far to be a slip. All options share their dashes, so those
/// do not make two of them alike.
std::optional<std::size_t> slips_between(std::string_view typed, std::string_view choice) {
  constexpr std::size_t shortest_abbreviation = 3;
  constexpr std::size_t letters_for_each_slip = 3;
  constexpr std::size_t most_slips = 3;
  typed = without_leading_dashes(typed);
  choice = without_leading_dashes(choice);
  if (typed == choice) return 0;
  if (typed.size() >= shortest_abbreviation && choice.starts_with(typed)) return 1;
  const std::size_t allowed = std::min(most_slips, std::max(typed.size(), choice.size()) / letters_for_each_slip);
  const std::size_t slips = edit_distance(typed, choice);
  if (slips > allowed) return std::nullopt;
  return slips;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(white_space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(white_space) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

Words split(std::string_view text, char separator) {
  Words fields;
  while (true) {
    const auto end = text.find(separator);
    fields.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return fields;
    text.remove_prefix(end + 1);
  }
}

Words split_on_space(std::string_view text) {
  Words words;
  for (auto start = text.find_first_not_of(white_space); start != std::string_view::npos;) {
    const auto end = text.find_first_of(white_space, start);
    words.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(white_space, end);
  }
  return words;
}

std::pair<std::string, std::string> split_once(std::string_view text, char separator) {
  const auto at = text.find(separator);
  if (at == std::string_view::npos) return {std::string(text), ""};
  return {std::string(text.substr(0, at)), std::string(text.substr(at + 1))};
}

std::string join(const Words& words, std::string_view separator) {
  std::string result;
  for (const auto& word : words) {
    if (&word != words.data()) result += separator;
    result += word;
  }
  return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool contains(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool matches_any(const Words& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
  });
}

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

std::optional<std::int64_t> decimal(std::string_view text) {
  if (text.empty() || text.front() == '-') return std::nullopt;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string shown;
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += std::iscntrl(byte) != 0 ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return fmt::format("'{}{}'", shown, text.size() > longest ? "..." : "");
}

const std::string* nearest_choice(std::string_view typed, const Words& choices) {
  const std::string wanted = lower_case(typed.substr(0, 64));
  const std::string* nearest = nullptr;
  std::size_t fewest = SIZE_MAX;
  for (const auto& choice : choices) {
    const std::optional<std::size_t> slips = slips_between(wanted, choice);
    if (slips && *slips < fewest) {
      fewest = *slips;
      nearest = &choice;
    }
  }
  return nearest;
}

std::string suggest(std::string_view typed, const Words& choices, std::string_view fallback) {
  if (const std::string* nearest = nearest_choice(typed, choices)) return fmt::format("did you mean {}?", *nearest);
  return fallback.empty() ? "choose from " + join(choices, ", ") : std::string(fallback);
}

}  // namespace launch
