#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace launch {

/// One of our parsers. `run` may throw Error, and aborts where a property of the result does not hold.
struct FuzzTarget {
  std::string name;
  void (*run)(std::string_view input);
  std::string sample;  ///< Good input, to start from.
};

const std::vector<FuzzTarget>& fuzz_targets();

}  // namespace launch
