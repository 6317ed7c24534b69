#pragma once

#include <functional>
#include <string>

#include "launch/model/rank_setup.hpp"

namespace launch {

/// Runs `become_program` in a child and ends as that does, after recording a failure that is the job's first.
/// It passes no signal on: starters signal every process of a rank, so the program would get each one twice.
int watch(const WatchSetup& setup, const std::string& rank, bool hydra, const std::function<void()>& become_program);

}  // namespace launch
