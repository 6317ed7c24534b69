#pragma once

#include "model/tasks.hpp"

namespace launch {

/// For rows that have the same names as this one.
std::string csv_header(const TaskRow& row);
std::string csv_line(const TaskRow& row);

}  // namespace launch
