#pragma once

#include <cstdint>
#include <string>

namespace launch {

/// What is behind a descriptor or a name that is to be read.
struct InputStream {
  enum Kind { other, file, pipe, socket } kind = other;
  std::string path;  ///< A file's, unless it has been deleted.
  std::int64_t offset = 0;
  std::int64_t bytes_left = 0;
};

}  // namespace launch
