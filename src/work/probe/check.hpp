#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/line_buffer.hpp"
#include "model/check.hpp"
#include "model/plan.hpp"

namespace launch {

/// `launch report`: one line on what the kernel says of this rank, beside what its wrapper meant to do.
std::string rank_report();

/// What the reports are held against, besides each rank's own intent.
struct Expectation {
  int ranks = 1;
  int ranks_per_node = 1;
  std::vector<IdSet> cpus;   ///< By local rank, in the plan made at submission. Empty where that was an estimate.
  bool exact = false;        ///< That plan was made on the node itself, so a rank has no reason to differ from it.
  bool same_numbers = true;  ///< False on part of a node, where only the number of CPUs was planned.
  int gpus = 0;              ///< Planned for each rank.
  bool needs_gpus = false;   ///< The user asked for that many.
  bool may_share_cpus = false;
  bool may_share_gpus = false;
};

/// Folds a job's output into a verdict as it comes. A node's reports are held only until that node is complete.
class ReportFolder {
 public:
  explicit ReportFolder(Expectation expectation);

  /// Returns the lines that are no reports.
  std::string add(std::string_view bytes);
  bool is_complete() const { return result_.reported_ranks == expectation_.ranks; }
  CheckResult finish();

 private:
  void add_report(std::string_view line);
  void fold(const std::string& host, std::vector<CheckedRank> ranks);
  /// Whether its node has changed the plan that was made at submission. Where it had no right to, the rank is held to
  /// that one.
  bool was_planned_anew(CheckedRank& rank) const;
  Words mismatches_of(const CheckedRank& rank) const;
  void find_problems(CheckedNodes& nodes);

  Expectation expectation_;
  LineBuffer lines_;
  std::vector<bool> seen_;
  IdSet repeated_;
  std::unordered_map<std::string, std::vector<CheckedRank>> open_;
  std::unordered_map<std::string, std::size_t> group_of_;  ///< By everything that a node's ranks said.
  std::unordered_map<std::string, int> times_folded_;
  CheckResult result_;
};

}  // namespace launch
