#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "usage/chart.hpp"
#include "usage/svg.hpp"

namespace launch {
namespace {

constexpr int longest_label = 46;

/// The end of a long label is what tells it from its neighbours.
std::string short_label(const std::string& label) {
  constexpr int head = 8;
  if (display_width(label) <= longest_label) return label;
  return fmt::format("{}...{}", first_columns(label, head), last_columns(label, longest_label - head - 3));
}

struct BarScale {
  explicit BarScale(const Bars& bars) {
    for (const auto& bar : bars.rows) {
      label_width = std::max(label_width, display_width(short_label(bar.label)));
      top = std::max(top, bar.value);
    }
  }

  int label_width = 0;
  double top = 0;
};

}  // namespace

std::string bars_text(const Bars& bars) {
  const BarScale scale(bars);
  const int span = std::min(50, 66 - scale.label_width);
  std::string text = bars.title + "\n";
  for (const auto& bar : bars.rows) {
    const auto length = static_cast<std::size_t>(std::max(1L, std::lround(span * bar.value / scale.top)));
    text += fmt::format("{:<{}} |{} {}\n", short_label(bar.label), scale.label_width,
                        std::string(length, bar.is_marked ? '#' : ':'), bar.text);
  }
  return text;
}

std::string bars_svg(const std::string& title, const Bars& bars) {
  constexpr double first_top = 66;
  constexpr double pitch = 24;
  constexpr double height = 16;
  const BarScale scale(bars);
  const double left = 28 + 7.5 * scale.label_width;
  const double span = Svg::width - left - 130;
  const auto place = [&](double value) { return left + span * std::clamp(value / scale.top, 0.0, 1.15); };
  Svg svg(title);
  svg.text(16, 50, bars.title + "; the best are dark, and each line is a 95% interval");
  double y = first_top;
  for (const auto& bar : bars.rows) {
    svg.text(16, y + 12, short_label(bar.label), "start", bar.is_marked);
    svg.box(left, y, place(bar.value) - left, height, bar.is_marked ? Svg::accent : Svg::faint);
    svg.line(place(bar.value - bar.margin), y + height / 2, place(bar.value + bar.margin), y + height / 2, Svg::ink);
    svg.text(place(bar.value + bar.margin) + 6, y + 12, bar.text);
    y += pitch;
  }
  svg.line(left, first_top - 4, left, y - 4, Svg::ink);
  return svg.finish(y + 8);
}

}  // namespace launch
