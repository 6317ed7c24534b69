#pragma once

#include <optional>
#include <string>
#include <string_view>

/// The pieces of the lines in which measurements travel.
namespace launch {

std::string figure_text(double figure);
/// "?" is an unknown figure. Nothing for any other word that is not a plausible number.
std::optional<double> parse_figure(std::string_view word);

}  // namespace launch
