#pragma once

#include "runs/start.hpp"

namespace launch {

/// After a definite refusal, looks for a request that the scheduler would take, without some of what we added unasked.
/// If there is one, it replaces the job in `start` and in its directory, and the observer is told.
bool give_way(RunStart& start, const std::string& refusal, const RunObserver& observer);

}  // namespace launch
