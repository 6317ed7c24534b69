#pragma once

#include <cstdint>

#include "launch/base/text.hpp"

/// Reading /proc/PID/stat.
namespace launch::sys {

/// The fields from the state on, which is the third. The name before it may hold anything.
Words stat_fields(const std::string& pid);

/// 0 where the field is missing, as it is for a process that has gone.
std::int64_t stat_number(const Words& fields, std::size_t field);

/// Whether the process has not called exec since it was forked.
bool is_fork(const Words& fields);

}  // namespace launch::sys
