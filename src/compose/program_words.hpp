#pragma once

#include <string>
#include <vector>

#include "model/job_request.hpp"

namespace launch {

/// `words` with the value token replaced. Unchanged for an empty value.
Words with_value(Words words, const std::string& value);

/// valgrind's command, up to the program. `suppressions` are the files that exist.
Words valgrind_words(const Words& suppressions, const Words& extra);

}  // namespace launch
