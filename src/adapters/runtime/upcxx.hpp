#pragma once

#include "model/job_request.hpp"
#include "model/layout.hpp"

namespace launch {

/// One set for each GPU or for each socket, unless the options say otherwise, with a rank on each core.
ResourceSets resource_sets(const UpcxxOptions& options, const Node& node);

/// The variables for a shared heap such as "128MB" or "10%".
Environment shared_heap_variables(std::string_view size);

/// GASNet's settings that are the same on all of `total_ranks`.
Environment gasnet_variables(const UpcxxOptions& options, int total_ranks);

}  // namespace launch
