#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace launch {

/// What a rank has, or should have, in the words of its report. "-" is none.
struct Holdings {
  std::string cpus;
  std::string memory;  ///< A policy and its nodes, such as "prefer:0-1".
  std::string gpus;
  std::string nics;

  friend bool operator==(const Holdings&, const Holdings&) = default;
};

struct CheckedRank {
  int local_rank = 0;
  Holdings planned;
  Holdings found;
};

/// Nodes whose ranks all reported alike.
struct CheckedNodes {
  Words hosts;
  std::vector<CheckedRank> ranks;
  bool differs_from_submission = false;  ///< These nodes settled on another plan than was made for them.
};

struct CheckResult {
  int expected_ranks = 0;
  int reported_ranks = 0;
  std::vector<CheckedNodes> groups;
  Words problems;
};

}  // namespace launch
