#include "base/unicode.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <locale>

#include "base/text.hpp"

namespace launch {
namespace {

bool is_ascii_byte(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

/// Takes the first character off `text`, and returns its columns.
int take_columns(std::string_view& text) {
  const std::string_view before = text;
  const bool is_valid = take_character(text).has_value();
  const std::string_view character = before.substr(0, before.size() - text.size());
  if (!is_valid || character.size() == 1) return 1;
  // fmt knows the widths, and shows them in how much it pads.
  // With clang, fmt 9's formatted_size does not link against a library that GCC has built.
  const bool is_padded = fmt::format("{:2}", character).size() > character.size();
  return is_padded ? 1 : 2;
}

}  // namespace

std::optional<char32_t> take_character(std::string_view& text) {
  using Decoder = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* next = begin;
  char32_t character = 0;
  char32_t* written = &character;
  std::mbstate_t state{};
  std::use_facet<Decoder>(std::locale::classic())
      .in(state, begin, begin + text.size(), next, &character, &character + 1, written);
  if (written == &character) {
    text.remove_prefix(1);
    return std::nullopt;
  }
  text.remove_prefix(next - begin);
  return character;
}

int display_width(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), is_ascii_byte)) return size_of(text);
  int width = 0;
  while (!text.empty()) width += take_columns(text);
  return width;
}

std::string_view first_columns(std::string_view text, int width) {
  std::string_view rest = text;
  while (!rest.empty()) {
    const std::size_t fitting_bytes = text.size() - rest.size();
    width -= take_columns(rest);
    if (width < 0) return text.substr(0, fitting_bytes);
  }
  return text;
}

std::string_view last_columns(std::string_view text, int width) {
  int excess = display_width(text) - width;
  while (excess > 0 && !text.empty()) excess -= take_columns(text);
  return text;
}

}  // namespace launch
