#include "usage/chart.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "usage/series.hpp"
#include "usage/svg.hpp"

namespace launch {
namespace {

std::string axis_text(double value, const Chart& chart) {
  return (value < 100 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value)) + chart.unit;
}

double height_of(double value, const Chart& chart) { return std::min(1.0, value / chart.top); }

void draw_chart(Svg& svg, const Chart& chart, double top, double height) {
  constexpr double left = 96;
  constexpr double span = Svg::width - left - 32;
  const double bottom = top + height;
  svg.text(left, top - 10, chart.title);
  for (const double part : {0.0, 0.5, 1.0}) {
    svg.line(left, bottom - part * height, left + span, bottom - part * height, Svg::faint);
    svg.text(left - 8, bottom - part * height + 4, axis_text(part * chart.top, chart), "end");
    svg.text(left + part * span, bottom + 18, seconds_text(part * chart.seconds), "middle");
  }
  const double each = span / size_of(chart.values);
  for (int i = 0; i < size_of(chart.values); ++i) {
    const double value = chart.values[i];
    const double bar = is_known(value) ? height * height_of(value, chart) : 0;
    // Neighbours overlap, so that no seam shows between them.
    if (bar > 0) svg.box(left + i * each, bottom - bar, each + 0.8, bar, Svg::accent);
    if (!is_known(value)) svg.text(left + (i + 0.5) * each, bottom - 4, "?", "middle");
  }
  svg.line(left, bottom, left + span, bottom, Svg::ink);
}

/// One character of a column that is `rows` high. Row 0 is the lowest.
char chart_cell(const Chart& chart, double value, int row, int rows) {
  if (!is_known(value)) return row == 0 ? '?' : ' ';
  const double filled = rows * height_of(value, chart) - row;
  if (filled > 0.75) return '#';
  if (filled > 0.35) return ':';
  if (filled > 0.08) return '.';
  return ' ';
}

}  // namespace

std::string chart_text(const Chart& chart) {
  constexpr int rows = 4;
  constexpr int label_width = 10;
  std::string text = chart.title + "\n";
  for (int row = rows - 1; row >= 0; --row) {
    std::string line = fmt::format("{:>{}} |", row == rows - 1 ? axis_text(chart.top, chart) : "", label_width);
    for (const double value : chart.values) line += chart_cell(chart, value, row, rows);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  const int columns = size_of(chart.values);
  return fmt::format("{}{:>{}} +{:-<{}}\n{:{}}  0s{:>{}}\n", text, "0", label_width, "", columns, "", label_width,
                     seconds_text(chart.seconds), std::max(0, columns - 2));
}

std::string charts_svg(const std::string& title, const std::vector<Chart>& charts) {
  constexpr double first_top = 70;
  constexpr double height = 100;
  constexpr double pitch = 164;
  Svg svg(title);
  for (int i = 0; i < size_of(charts); ++i) draw_chart(svg, charts[i], first_top + i * pitch, height);
  return svg.finish(first_top + size_of(charts) * pitch - 28);
}

}  // namespace launch
