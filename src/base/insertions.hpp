#pragma once

#include <map>
#include <string>
#include <string_view>

namespace launch {

/// Text to put before the byte at each place.
using Insertions = std::map<std::size_t, std::string>;

inline std::string with_insertions(std::string_view text, const Insertions& insertions) {
  std::string result;
  std::size_t done = 0;
  for (const auto& [at, added] : insertions) {
    result.append(text.substr(done, at - done)).append(added);
    done = at;
  }
  return result.append(text.substr(done));
}

}  // namespace launch
