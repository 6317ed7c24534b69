#pragma once

#include <optional>

#include "base/command.hpp"
#include "work/tune/tuning.hpp"

namespace launch {

/// The latest usable result for each program, platform and node type. Each is a copy of a run's tuning file, so it
/// outlives the run's directory.
class TuningStore {
 public:
  explicit TuningStore(const Environment& environment);

  /// Keeps it if every candidate was tried and one worked. Returns any complaint.
  std::string keep(const Tuning& tuning) const;

  /// Newest first. A file that cannot be read adds to `warnings`.
  std::vector<Tuning> all(Words& warnings) const;

 private:
  std::string directory_;
};

}  // namespace launch
