#pragma once

#include "model/request.hpp"

namespace launch {

/// Throws Error for a token that nothing defines, or that stands where it is not filled in. Otherwise returns `request`
/// with its escaped tokens as plain text. `grid` has the NAME=LIST of each axis.
JobRequest with_checked_tokens(JobRequest request, const Words& grid);

}  // namespace launch
