#pragma once

#include <string>

namespace launch {

/// A picture that is drawn from the top down.
class Svg {
 public:
  static constexpr double width = 760;
  static constexpr const char* ink = "#222";
  static constexpr const char* faint = "#ccc";
  static constexpr const char* accent = "#3572b0";

  explicit Svg(std::string title);

  /// `anchor` is start, middle or end.
  void text(double x, double y, std::string_view content, const char* anchor = "start", bool is_bold = false);
  void line(double x1, double y1, double x2, double y2, const char* colour);
  void box(double x, double y, double box_width, double height, const char* colour);
  std::string finish(double height) const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace launch
