#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace launch {

using Words = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// Every field, empty ones included. Empty text has one empty field.
Words split(std::string_view text, char separator);
/// The runs of characters between white space.
Words split_on_space(std::string_view text);
/// The text before and after the first `separator`; without one, all of it and nothing.
std::pair<std::string, std::string> split_once(std::string_view text, char separator);
std::string join(const Words& words, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);
bool contains(const Words& words, std::string_view word);
/// Whether `name` is one of `patterns`, in which a last * matches any end.
bool matches_any(const Words& patterns, std::string_view name);
void append(Words& words, const Words& more);
/// What follows the last slash of `path`; all of it where it has none.
std::string base_name(std::string_view path);

/// A number written in decimal digits alone. Nothing for any other text, or a number that does not fit.
std::optional<std::int64_t> decimal(std::string_view text);

/// "1 core", "2 cores".
std::string count_of(std::int64_t count, std::string_view noun);
/// `text` in quotes for a message, with control characters made visible and a long text cut short.
std::string in_quotes(std::string_view text);
/// The one of `choices`, which are in lower case, that `typed` may be a slip for; null for none. It may be the start
/// of the choice, or differ in one letter of three, and in three at most.
const std::string* nearest_choice(std::string_view typed, const Words& choices);

/// "did you mean X?" where one of `choices` is close to `typed`; otherwise `fallback`, or the choices.
std::string suggest(std::string_view typed, const Words& choices, std::string_view fallback = {});

/// The number of elements, as the `int` that counts of ranks, cores and GPUs use.
template <typename Container>
int size_of(const Container& container) {
  return static_cast<int>(container.size());
}

}  // namespace launch
