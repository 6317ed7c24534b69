#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.hpp"

/// Values as people type them. Each reader ignores case and surrounding space, and throws Error for anything else.
namespace launch {

/// A decimal integer from `least` to `most`.
int parse_count(std::string_view text, int least, int most);
/// 1, true, yes, on, and their opposites.
bool parse_switch(std::string_view text);
/// The position of `text` among `choices`.
int parse_choice(std::string_view text, const Words& choices);
/// A time: 90 (minutes), 90m, 1h30m, 1.5h, 1:30:00, 0-01:30:00, 1-00:00, 1-12, 29s.
int parse_seconds(std::string_view text);
/// The same, rounded up to minutes.
int parse_minutes(std::string_view text);
/// A size with a unit, rounded up to MiB: 512M, 1.5GB, 2 GiB. Units are powers of 1024.
std::int64_t parse_mib(std::string_view text);
/// A non-negative number such as 1.5; nothing for other text.
std::optional<double> fraction(std::string_view text);

/// "45s", "2m05s", "1h30m".
std::string format_duration(std::int64_t seconds);
/// The same, with tenths below ten seconds.
std::string seconds_text(double seconds);
/// "512 MiB", "46.9 GiB"; empty for 0.
std::string memory_text(std::int64_t mib);
/// "12 bytes", "3.4 KiB", "1.2 GiB".
std::string bytes_text(std::int64_t bytes);

}  // namespace launch
