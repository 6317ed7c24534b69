#include "usage/series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/lines.hpp"
#include "base/text.hpp"
#include "usage/figures.hpp"

namespace launch {
namespace {

constexpr char lowest_level = '0';
constexpr int top_level = 63;
constexpr char unknown_level = '~';

}  // namespace

Series::Series(double point_seconds, const std::vector<double>& values) : point_seconds_(point_seconds) {
  for (const double value : values) top_ = std::fmax(top_, value);
  for (const double value : values) {
    const long level = value > 0 ? std::lround(top_level * value / top_) : 0;
    levels_ += is_known(value) ? static_cast<char>(lowest_level + level) : unknown_level;
  }
}

double Series::operator[](int point) const {
  return levels_[point] == unknown_level ? unknown_figure : top_ * (levels_[point] - lowest_level) / top_level;
}

double Series::at(double seconds) const {
  return seconds < size() * point_seconds_ ? (*this)[std::min(size() - 1, static_cast<int>(seconds / point_seconds_))]
                                           : unknown_figure;
}

std::string Series::text() const {
  return levels_.empty() ? "-" : fmt::format("{},{:.4g},{}", figure_text(point_seconds_), top_, levels_);
}

std::optional<Series> Series::parse(std::string_view word) {
  Series series;
  if (word == "-") return series;
  series.point_seconds_ = parse_figure(take_until(word, ',')).value_or(unknown_figure);
  series.top_ = parse_figure(take_until(word, ',')).value_or(unknown_figure);
  series.levels_ = word;
  const auto is_level = [](char c) {
    return c == unknown_level || (c >= lowest_level && c <= lowest_level + top_level);
  };
  const bool is_valid = series.point_seconds_ > 0 && series.top_ >= 0 && word.size() <= most_points &&
                        std::all_of(word.begin(), word.end(), is_level);
  return is_valid ? std::optional(std::move(series)) : std::nullopt;
}

double mean_of(const std::vector<double>& values) {
  const auto count = std::count_if(values.begin(), values.end(), is_known);
  const auto add = [](double sum, double value) { return sum + known_or(value, 0); };
  return count == 0 ? unknown_figure
                    : std::accumulate(values.begin(), values.end(), 0.0, add) / static_cast<double>(count);
}

double usual_peak_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !is_known(value); });
  if (values.empty()) return unknown_figure;
  const auto position = values.begin() + (size_of(values) - 1 - size_of(values) / 10);
  std::nth_element(values.begin(), position, values.end());
  return *position;
}

std::vector<double> values_of(const Series& series) {
  std::vector<double> values(series.size());
  for (int point = 0; point < series.size(); ++point) values[point] = series[point];
  return values;
}

SeriesRecorder::Point SeriesRecorder::merged(const Point& a, const Point& b) const {
  const double seconds = a.seconds + b.seconds;
  if (kind_ == peak || seconds == 0) return {std::max(a.value, b.value), seconds};
  return {(a.value * a.seconds + b.value * b.seconds) / seconds, seconds};
}

void SeriesRecorder::add(double from, double to, double value) {
  while (to > Series::most_points * point_seconds_) {
    for (std::size_t i = 0; i < points_.size(); ++i)
      points_[i] = 2 * i < points_.size() ? merged(points_[2 * i], points_[2 * i + 1]) : Point{};
    point_seconds_ *= 2;
  }
  size_ = static_cast<int>(std::ceil(to / point_seconds_));
  for (int i = static_cast<int>(from / point_seconds_); is_known(value) && i < size_; ++i) {
    const double seconds = std::min(to, (i + 1) * point_seconds_) - std::max(from, i * point_seconds_);
    if (seconds > 0) points_[i] = merged(points_[i], {value, seconds});
  }
}

Series SeriesRecorder::series() const {
  std::vector<double> values(size_);
  for (int i = 0; i < size_; ++i) values[i] = points_[i].seconds > 0 ? points_[i].value : unknown_figure;
  return {point_seconds_, values};
}

}  // namespace launch
