#pragma once

#include "record/record.hpp"

namespace launch {

/// Shell text that asks for the same run again.
std::string command_of(const Record& record, const Recipe& recipe);

}  // namespace launch
