#pragma once

#include <optional>
#include <random>
#include <vector>

#include "work/tune/tuning.hpp"

namespace launch {

struct NextTrial {
  int candidate = 0;
  bool is_warm_up = false;
  double most_seconds = 0;  ///< It is far behind once it has run so long; 0 for no limit.
};

/// Chooses the trials, in rounds. Each node count has its own race.
class Search {
 public:
  explicit Search(unsigned seed) : engine_(seed) {}

  /// Nothing once more trials would not change the answer.
  std::optional<NextTrial> next(const Tuning& tuning);

 private:
  std::mt19937 engine_;
  std::vector<int> round_;  ///< What is left of it.
};

}  // namespace launch
