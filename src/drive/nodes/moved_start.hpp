#pragma once

#include "base/hosts.hpp"
#include "model/job.hpp"

namespace launch {

/// Has `start` put its ranks on `hosts`, which have them as slots. It may write `hostfile`. With `overlaps`, what is
/// left of an earlier step does not hold it up; that may need `changes` to the starter's variables.
void move_start(StartCommand& start, const std::vector<Host>& hosts, const std::string& hostfile, bool overlaps,
                EnvironmentChanges& changes);

}  // namespace launch
