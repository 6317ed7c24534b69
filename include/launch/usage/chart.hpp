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

}  // namespace launch
