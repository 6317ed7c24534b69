#pragma once

#include "compose/target.hpp"
#include "model/layout.hpp"

namespace launch {

/// Divides one node among its ranks, and sizes the request for it. A part of this machine keeps clear of `held`.
Layout lay_out(const Target& target, const std::vector<Hold>& held = {});

/// The GPUs that the user insisted on for each rank.
int gpus_asked_for(const JobRequest& request);

}  // namespace launch
