#include "base/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;

/// Removes "1.5 h" from the front of `text`, and returns the number and the unit.
std::pair<std::optional<double>, std::string_view> take_quantity(std::string_view& text) {
  const auto take = [&](std::size_t length) {
    const std::string_view taken = text.substr(0, length);
    text = trim(text.substr(taken.size()));
    return taken;
  };
  const auto number = fraction(take(text.find_first_not_of("0123456789.")));
  return {number, take(text.find_first_of("0123456789. "))};
}

/// "1h30m": each unit at most once, largest first.
std::optional<double> seconds_with_units(std::string_view text) {
  static const std::array<std::pair<double, Words>, 4> units = {{{day, {"d", "day", "days"}},
                                                                 {hour, {"h", "hr", "hrs", "hour", "hours"}},
                                                                 {minute, {"m", "min", "mins", "minute", "minutes"}},
                                                                 {1, {"s", "sec", "secs", "second", "seconds"}}}};
  double seconds = 0;
  for (const auto* next = units.begin(); !text.empty(); ++next) {
    const auto quantity = take_quantity(text);
    next = std::find_if(next, units.end(), [&](const auto& unit) { return contains(unit.second, quantity.second); });
    if (!quantity.first || next == units.end()) return std::nullopt;
    seconds += *quantity.first * next->first;
  }
  return seconds;
}

/// "H:MM:SS", or "D-H" with optional minutes and seconds.
std::optional<double> seconds_on_clock(std::string_view text) {
  const bool has_days = contains(text, "-");
  const auto [days_text, clock] = has_days ? split_once(text, '-') : std::pair{std::string("0"), std::string(text)};
  const Words fields = split(clock, ':');
  const auto days = decimal(days_text);
  if (!days || fields.size() > 3) return std::nullopt;
  double seconds = static_cast<double>(*days) * day;
  double unit = hour;
  for (const auto& field : fields) {
    const auto value = decimal(field);
    if (!value || (unit<hour&& * value> 59)) return std::nullopt;
    seconds += static_cast<double>(*value) * unit;
    unit /= 60;
  }
  return seconds;
}

/// Rounds up, but not for the error in a product such as 1.1 * 3600.
double round_up(double value) { return value > 0 ? std::max(1.0, std::ceil(value - 1e-6)) : 0; }

}  // namespace

std::optional<double> fraction(std::string_view text) {
  if (text.find_first_not_of("0123456789.") != std::string_view::npos) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

int parse_count(std::string_view text, int least, int most) {
  const auto value = decimal(trim(text));
  if (!value || *value < least || *value > most) {
    throw Error(fmt::format("{} is not a whole number from {} to {}", in_quotes(text), least, most),
                "write a number in that range, in decimal digits");
  }
  return static_cast<int>(*value);
}

bool parse_switch(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (contains(Words{"1", "true", "yes", "y", "on"}, word)) return true;
  if (contains(Words{"0", "false", "no", "n", "off"}, word)) return false;
  throw Error(fmt::format("{} is neither on nor off", in_quotes(text)),
              "write 1, true, yes or on; or 0, false, no or off");
}

int parse_choice(std::string_view text, const Words& choices) {
  const auto found = std::find(choices.begin(), choices.end(), lower_case(trim(text)));
  if (found == choices.end()) {
    throw Error(fmt::format("{} is not one of {}", in_quotes(text), join(choices, ", ")),
                suggest(trim(text), choices, "write one of those"));
  }
  return static_cast<int>(found - choices.begin());
}

int parse_minutes(std::string_view text) { return (parse_seconds(text) + 59) / 60; }

int parse_seconds(std::string_view text) {
  const std::string time = lower_case(trim(text));
  const Words fields = split(time, ':');
  if (fields.size() == 2 && decimal(fields[0]) && decimal(fields[1])) {
    throw Error(fmt::format("{} is ambiguous: hours and minutes to LSF, minutes and seconds to Slurm", in_quotes(text)),
                fmt::format("write {0}h{1}m, {0}:{1}:00 or {0}m{1}s", *decimal(fields[0]), fields[1]));
  }
  std::optional<double> seconds;
  if (const auto minutes = fraction(time)) {
    seconds = *minutes * minute;
  } else {
    seconds = fields.size() > 1 || contains(time, "-") ? seconds_on_clock(time) : seconds_with_units(time);
  }
  if (!seconds || time.empty()) {
    throw Error(fmt::format("{} is not a time", in_quotes(text)),
                "write minutes (90), or 1h30m, 1:30:00 or 1-12:00:00");
  }
  const double whole = round_up(*seconds);
  if (whole < 1 || whole > limits::minutes * minute) {
    throw Error(fmt::format("the time {} is out of range", in_quotes(text)), "give a time from 1 second to 366 days");
  }
  return static_cast<int>(whole);
}

std::int64_t parse_mib(std::string_view text) {
  const std::string size = lower_case(trim(text));
  std::string_view rest = size;
  const auto [number, unit] = take_quantity(rest);
  const auto power = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit.front());
  if (!number || !rest.empty() || power == std::string_view::npos || !contains(Words{"", "b", "ib"}, unit.substr(1))) {
    throw Error(fmt::format("{} is not a size with a unit", in_quotes(text)), "write it like 512M, 32G or 1.5TB");
  }
  const double mib = round_up(*number * std::pow(1024.0, static_cast<double>(power) - 1));
  if (mib < 1 || mib > 1024.0 * 1024 * 1024) {
    throw Error(fmt::format("the size {} is out of range", in_quotes(text)), "give a size above 0 and up to 1024T");
  }
  return static_cast<std::int64_t>(mib);
}

std::string format_duration(std::int64_t seconds) {
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  return fmt::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
}

std::string seconds_text(double seconds) {
  return seconds < 10 ? fmt::format("{:.1f}s", seconds) : format_duration(static_cast<std::int64_t>(seconds));
}

std::string memory_text(std::int64_t mib) {
  if (mib == 0) return "";
  return mib < 1024 ? fmt::format("{} MiB", mib) : fmt::format("{:.1f} GiB", static_cast<double>(mib) / 1024);
}

std::string bytes_text(std::int64_t bytes) {
  if (bytes < 1024) return count_of(bytes, "byte");
  double size = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) return fmt::format("{:.1f} {}", size, unit);
    size /= 1024;
  }
  return fmt::format("{:.1f} TiB", size);
}

}  // namespace launch
