#pragma once

#include "settings/request.hpp"

/// A series starts the program several times in one job, one step after another: --sweep, --iterations, --extra-args.
namespace launch {

/// Reads a list, "8,64,big", in which an item such as "32..4096" stands for a range that doubles.
Words parse_sweep(std::string_view text);

/// Gives `job` a run for each value of the sweep and each iteration.
void add_series(const Request& request, JobRequest& job);

}  // namespace launch
