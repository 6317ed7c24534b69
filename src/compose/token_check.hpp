#pragma once

#include "model/job_request.hpp"

namespace launch {

/// Throws Error for a token that nothing defines, or that stands where it is not filled in. Otherwise returns `request`
/// with its escaped tokens as plain text.
JobRequest with_checked_tokens(JobRequest request);

}  // namespace launch
