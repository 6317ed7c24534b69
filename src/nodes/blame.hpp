// The rules for blaming a node. They are pure.
//
// A wrong blame hides a user's bug, so an exit status alone is never evidence. A node is blamed where
//  1. the scheduler says that it is lost, or it is silent while its peers are heard;
//  2. it lacks, before the program starts, what its peers have; or
//  3. tasks failed there again and again, and then succeeded elsewhere, more often than chance would explain.
// If most nodes would be blamed, none is.

#pragma once

#include <optional>
#include <string>
#include <vector>
#include "nodes/node_report.hpp"

namespace launch {

/// What has become of tasks that failed on a node one after another, on other nodes.
struct TaskEvidence {
  int untried = 0;
  int pending = 0;
  int succeeded = 0;
  int failed = 0;
  bool can_test = false;          ///< The node could be given one more task now...
  bool was_tested = false;        ///< ...as it was after some of these had succeeded elsewhere, and that failed too.
  bool is_testing = false;        ///< It has been given one, which has not ended...
  bool has_outlasted = false;     ///< ...and has run far longer than any of these did.
  bool is_kept_waiting = false;   ///< It has been idle for some seconds, and has had no such task.
  bool has_never_worked = false;  ///< No task at all has succeeded there.
  bool has_passed_test = false;   ///< The last one that it was given did not fail.
  /// None of these has failed twice and then succeeded. A task that skips work whose output exists succeeds at its
  /// second try on any node, so until one has, their successes prove nothing.
  bool needs_repeat = false;
};

struct NodeEvidence {
  std::string host;
  bool is_set_aside = false;  ///< By an earlier ruling, and no spare has taken its place.
  bool is_lost = false;       ///< The scheduler says so.
  std::string silence;        ///< How it was found silent, as in "was silent for 1m"; empty if it was not.
  std::optional<NodeReport> report;
  std::string kind;  ///< Nodes with the same are meant to have the same hardware. Empty where nothing says that.
  /// What the scheduler promises of it, where it does. With as much it lacks nothing, though its peers have more.
  std::optional<Hardware> promised;
  std::optional<TaskEvidence> tasks;
};

struct BlameFacts {
  int nodes = 1;  ///< That the step was to have. `evidence` may lack some.
  std::vector<NodeEvidence> evidence;
  bool files_are_shared = false;  ///< The job's first node sees the files of the host that submitted it.
  bool has_spare = false;
  /// A farm's tries that have ended, other than those in `evidence` and on nodes that are set aside.
  int succeeded_tries = 0;
  int failed_tries = 0;
  bool is_round_over = false;  ///< No task is running, or about to.
};

struct Ruling {
  enum Action {
    none,           ///< Nothing speaks against the node, or more evidence is on its way.
    try_elsewhere,  ///< `tasks` more of its failed tasks are to run on other nodes.
    repeat,         ///< As a test, it is to run one of its failed tasks again...
    test_again,     ///< ...or a new one.
    clear,          ///< Its tasks are at fault, and it goes back to work.
    set_aside,      ///< It cannot work, but is not blamed.
    blame
  };

  Action action = none;
  int tasks = 0;
  std::string reason;  ///< For the last two; see BadNode.
};

constexpr std::string_view lost_reason = "was lost, as the scheduler reports";

/// A ruling for each of `facts.evidence`.
std::vector<Ruling> judge_nodes(const BlameFacts& facts);

}  // namespace launch
