#pragma once

#include <string>
#include <vector>

namespace launch {

/// A figure over time.
struct Chart {
  std::string title;
  std::string unit;  ///< Follows each number on the axis.
  double top = 0;    ///< Of the axis.
  double seconds = 0;
  std::vector<double> values;  ///< Evenly spaced. Some may be unknown.
};

/// ASCII, within 80 columns.
std::string chart_text(const Chart& chart);

/// One picture that needs no other file.
std::string charts_svg(const std::string& title, const std::vector<Chart>& charts);

struct Bar {
  std::string label;
  double value = 0;   ///< Above 0.
  double margin = 0;  ///< To either side of it.
  std::string text;   ///< The value, as it is shown.
  bool is_marked = false;
};

/// Figures side by side.
struct Bars {
  std::string title;
  std::vector<Bar> rows;
};

std::string bars_text(const Bars& bars);
std::string bars_svg(const std::string& title, const Bars& bars);

}  // namespace launch
