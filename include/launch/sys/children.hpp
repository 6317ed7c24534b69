#pragma once

namespace launch::sys {

/// The CPU time of the children that this process has waited for, and of theirs.
double children_cpu_seconds();

}  // namespace launch::sys
