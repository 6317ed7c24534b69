#pragma once

#include <string>
#include <vector>

#include "model/request.hpp"

namespace launch {

/// One time that a job starts its program.
struct Run {
  std::string value;  ///< The sweep's value; empty outside a sweep.
  Words extra_args;
};

/// Reads a list, "8,64,big", in which an item such as "32..4096" stands for a range that doubles.
Words parse_sweep(std::string_view text);

/// For each value of the sweep, each iteration.
std::vector<Run> runs_of(const JobRequest& request);

/// `words` with the value token replaced. Unchanged for an empty value.
Words with_value(Words words, const std::string& value);

/// valgrind's command, up to the program. `suppressions` are the files that exist.
Words valgrind_words(const Words& suppressions, const Words& extra);

}  // namespace launch
