#pragma once

#include <cstdint>

#include "base/text.hpp"

/// Reading /proc/PID/stat.
namespace launch::sys {

/// Places in the result of `stat_fields`.
namespace stat_field {
constexpr std::size_t parent = 1;
constexpr std::size_t session = 3;
constexpr std::size_t flags = 6;
constexpr std::size_t minor_faults = 7;
constexpr std::size_t user_ticks = 11;
constexpr std::size_t system_ticks = 12;
constexpr std::size_t childrens_system_ticks = 14;
constexpr std::size_t start_ticks = 19;
constexpr std::size_t blocked_signals = 29;
constexpr std::size_t ignored_signals = 30;
constexpr std::size_t caught_signals = 31;
}  // namespace stat_field

/// The fields from the state on, which is the third. The name before it may hold anything.
Words stat_fields(const std::string& pid);

/// 0 where the field is missing, as it is for a process that has gone.
std::int64_t stat_number(const Words& fields, std::size_t field);

/// Whether the process has not called exec since it was forked.
bool is_fork(const Words& fields);

/// Whether it is running, or waits for a CPU or a disk.
bool is_ready(const Words& fields);

/// Whether it is running between fork and exec. A subshell or a forked worker never calls exec, so it counts only until
/// it has had some CPU time.
bool is_newborn(const Words& fields);

}  // namespace launch::sys
