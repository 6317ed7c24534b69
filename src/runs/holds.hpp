#pragma once

#include <functional>

#include "model/plan.hpp"

namespace launch {

/// Tells the user's other runs on this machine which part of it this one uses, for as long as it exists.
class HeldPart {
 public:
  /// `choose` is given what the other live runs hold. It is asked again if another run has chosen at the same moment.
  HeldPart(const Environment& environment, const std::function<Hold(const std::vector<Hold>&)>& choose);
  HeldPart(const HeldPart&) = delete;
  HeldPart& operator=(const HeldPart&) = delete;
  ~HeldPart();

 private:
  std::string path_;
};

}  // namespace launch
