#pragma once

#include <optional>

#include "base/command.hpp"

namespace launch {

/// The server's side of PMI-1, for a world of one process.
class LonePmi {
 public:
  /// The reply to one line, with its line end. Nothing for a request that only a real starter could serve.
  std::optional<std::string> answer(const std::string& request);

 private:
  Environment values_;
};

}  // namespace launch
