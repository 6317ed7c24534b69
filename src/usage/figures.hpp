#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/lines.hpp"

/// The pieces of the lines in which measurements travel.
namespace launch {

std::string figure_text(double figure);
/// "?" is an unknown figure. Nothing for any other word that is not a plausible number.
std::optional<double> parse_figure(std::string_view word);

/// `text` with a checksum and a line end. A line may be read while it is being rewritten.
std::string sealed(const std::string& text);
/// That text again; nothing if the line is damaged.
std::optional<std::string_view> unsealed(std::string_view line);

}  // namespace launch
