#include "usage/figures.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/text.hpp"
#include "usage/series.hpp"

namespace launch {
namespace {

/// std::hash may differ between the build that writes a line and the one that reads it.
std::string checksum_of(std::string_view text) {
  std::uint32_t sum = 0;
  for (const unsigned char byte : text) sum = 31 * sum + byte;
  return fmt::format("{:x}", sum);
}

}  // namespace

std::string figure_text(double figure) { return is_known(figure) ? fmt::format("{:.7g}", figure) : "?"; }

std::optional<double> parse_figure(std::string_view word) {
  constexpr double largest = 1e12;
  if (word == "?") return unknown_figure;
  double figure = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), figure);
  return error == std::errc{} && end == word.end() && figure >= 0 && figure < largest ? std::optional(figure)
                                                                                      : std::nullopt;
}

std::string sealed(const std::string& text) { return fmt::format("{} {}\n", text, checksum_of(text)); }

std::optional<std::string_view> unsealed(std::string_view line) {
  line = trim(line);
  const auto last = line.rfind(' ');
  if (last == std::string_view::npos || line.substr(last + 1) != checksum_of(line.substr(0, last))) return std::nullopt;
  return line.substr(0, last);
}

}  // namespace launch
