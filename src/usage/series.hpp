#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace launch {

/// A figure that could not be read. Sums with it are unknown too, and every comparison with it is false.
constexpr double unknown_figure = std::numeric_limits<double>::quiet_NaN();

inline bool is_known(double figure) { return !std::isnan(figure); }
inline double known_or(double figure, double fallback) { return is_known(figure) ? figure : fallback; }

/// A figure over time, in at most `most_points` points of 64 levels each, however long the run.
class Series {
 public:
  static constexpr int most_points = 48;

  Series() = default;
  Series(double point_seconds, const std::vector<double>& values);

  int size() const { return static_cast<int>(levels_.size()); }
  double point_seconds() const { return point_seconds_; }
  double operator[](int point) const;
  /// Unknown after its end.
  double at(double seconds) const;

  /// One word.
  std::string text() const;
  static std::optional<Series> parse(std::string_view word);

 private:
  double point_seconds_ = 0;
  double top_ = 0;
  std::string levels_;
};

/// The mean of those that are known.
double mean_of(const std::vector<double>& values);
/// The least that nine in ten of those that are known do not exceed.
double usual_peak_of(std::vector<double> values);
std::vector<double> values_of(const Series& series);

/// Builds a Series. When it is full, pairs of points merge.
class SeriesRecorder {
 public:
  enum Kind { mean, peak };

  explicit SeriesRecorder(Kind kind = mean) : kind_(kind) {}

  /// The figure had this value between two times, in seconds since the start.
  void add(double from, double to, double value);
  Series series() const;

 private:
  struct Point {
    double value = 0;
    double seconds = 0;
  };

  Point merged(const Point& a, const Point& b) const;

  Kind kind_;
  double point_seconds_ = 0.25;
  int size_ = 0;
  std::array<Point, Series::most_points> points_{};
};

}  // namespace launch
