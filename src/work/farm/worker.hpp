#pragma once

#include "base/text.hpp"

namespace launch {

constexpr const char* worker_word = "work";

/// `launch work`, the program of each slot in a farm: runs one task after another, until none is left. `program` has
/// their tokens. It exits with 0 whatever becomes of the tasks, since the starter would otherwise end the other slots.
int run_worker(const Words& program);

}  // namespace launch
