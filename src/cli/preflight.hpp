#pragma once

#include "compose.hpp"

namespace launch {

/// Looks at the program, the MPI and the output directory, and refuses what is sure to fail, before anything starts.
Surroundings preflight(const Target& target, const Layout& layout, const std::string& output_directory, Words& notes,
                       Words& warnings);

}  // namespace launch
