#include "usage/figures.hpp"

#include <fmt/core.h>

#include <charconv>

#include "usage/series.hpp"

namespace launch {

std::string figure_text(double figure) { return is_known(figure) ? fmt::format("{:.7g}", figure) : "?"; }

std::optional<double> parse_figure(std::string_view word) {
  constexpr double largest = 1e12;
  if (word == "?") return unknown_figure;
  double figure = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), figure);
  return error == std::errc{} && end == word.end() && figure >= 0 && figure < largest ? std::optional(figure)
                                                                                      : std::nullopt;
}

}  // namespace launch
