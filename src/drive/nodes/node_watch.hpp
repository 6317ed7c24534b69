#pragma once

#include <optional>
#include <set>
#include "drive/nodes/node_pool.hpp"
#include "drive/nodes/roll_call.hpp"
#include "drive/step_reports.hpp"
#include "record/status_file.hpp"

namespace launch {

/// The driver's watch over the nodes during one start of a step's ranks: it gathers evidence for the pool.
/// It does nothing for a job whose nodes are not watched.
class NodeWatch {
 public:
  NodeWatch(const Job& job, NodePool& pool, StepSignals& signals);

  /// Call it first. A node that has passed --node-check is not checked again.
  void prepare(const std::string& reports) const;
  /// Says whether the line is a node's report.
  bool take(std::string_view line);
  /// Call it while the ranks run. It reads the nodes' files until each has reported.
  void look(const ReportDirectory& files);
  /// Whether the ranks are to be stopped, since some cannot start or a node that they need is set aside.
  bool wants_end() const;

  /// Judges the nodes by what the scheduler says of them.
  void ask_scheduler();
  /// The ranks have ended. Where they failed, this finds out whether a node is why.
  void investigate(const Tally& tally, int starter_status);
  /// Whether a node was set aside during this start.
  bool has_found_bad_node() const { return pool_.nodes_set_aside() > set_aside_before_; }
  /// `result`, with the node in place of the rank where a node is the cause.
  StepResult explained(StepResult result) const;

 private:
  template <typename Predicate>
  int count_reports(Predicate counts) const;
  int count_heard() const;
  bool has_heard_all() const;
  void note_nodes_that_never_start(double now);
  void look_for_killed_rank(const ReportDirectory& files, double now);
  void take_answers(const std::map<std::string, std::string>& faults);
  void call_roll(RollCall& roll_call, bool awaits_silent);

  const Job& job_;
  NodePool& pool_;
  StepSignals& signals_;
  int set_aside_before_;
  double began_;
  double next_look_ = 0;
  std::optional<double> heard_most_at_;
  bool has_news_ = false;
  bool has_twins_ = false;   ///< Two nodes have the same name, so one of them seems not to have reported.
  bool is_settled_ = false;  ///< Every node has reported, and has been judged.
  bool can_never_start_ = false;
  double next_look_for_kills_ = began_ + 1;
  bool has_killed_rank_ = false;
  std::set<std::string> read_files_;
};

/// How often a node that runs a farm's tasks shows that it is alive...
int heartbeat_seconds(const Job& job);
/// ...and for how long any node may be silent: 1 minute, unless --file-wait or the job's size say otherwise.
int silence_seconds(const Job& job);

}  // namespace launch
