#pragma once

#include <optional>
#include <string_view>

/// Text in UTF-8, as a terminal shows it. A byte that is not UTF-8 counts as a character of one column.
namespace launch {

/// Takes the first character off `text`, which is not empty. Nothing for a byte that is not UTF-8.
std::optional<char32_t> take_character(std::string_view& text);

/// The columns that `text` takes. East Asian characters and emoji take two.
int display_width(std::string_view text);

/// The longest start of `text` that fits in `width` columns.
std::string_view first_columns(std::string_view text, int width);
/// The longest end of `text` that fits in `width` columns.
std::string_view last_columns(std::string_view text, int width);

}  // namespace launch
