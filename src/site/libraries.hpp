#pragma once

#include "base/text.hpp"

namespace launch {

/// The libraries that the program at `path` loads. One that cannot be found has only its name.
Words library_paths(const std::string& path);

}  // namespace launch
