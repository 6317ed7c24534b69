#pragma once

#include <string>

namespace launch {

/// The end of job.sh for a set-up that has set traps, which an exec would drop. `launch drive --traps` prints it.
/// It runs "$@", the driver of the steps, and exits with that status, or with that of a failed command of the EXIT
/// trap.
std::string script_for_traps();

}  // namespace launch
