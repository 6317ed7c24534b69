#pragma once

#include <map>
#include <unordered_map>
#include "work/farm/farm_node.hpp"
#include "work/farm/journal.hpp"
#include "work/farm/queue.hpp"

namespace launch {

/// The driver's part in routing a farm around a bad node. It turns the journals into evidence for the pool, and the
/// pool's rulings into orders for the workers and tasks for other nodes.
class FarmNodes {
 public:
  FarmNodes(const Job& job, const Farm& farm, Ledger& ledger, NodePool& pool);

  /// Call it between rounds.
  void replace_bad_nodes();
  /// Whether the next round is to keep the task from some nodes.
  bool is_handed_over(int task) const;
  /// Call it once the round's queues are there.
  void begin_round(const Round& round, const std::string& directory, JournalReader& reader);
  /// Call it after the ledger has had the event.
  void add(const TaskEvent& event, const std::string& journal);
  /// Call it after each reading of the journals.
  void look();
  /// The workers have ended. Says whether anything has changed that gives another round a chance.
  bool end_round(bool may_run_more);
  /// No round follows, so the failures on nodes that have not been judged stand. Names the tasks that were moved.
  void end_run();

  /// Whether the journals have all that the workers have written.
  bool has_heard_all_leave() const;
  /// Whether the starter is only waiting for nodes that are stuck.
  bool wants_end() const { return wants_end_; }

 private:
  struct FailedTry {
    FarmNode* node;
    std::string journal;
    TaskEvent event;
    bool is_void = false;  ///< Or on trial.
  };
  enum class Elsewhere { untried, pending, succeeded, failed };

  void give_order(const std::string& journal, const std::string& line);
  std::string journal_of(const FarmNode& node) const;
  void hand_over(int task, const std::string& host, bool is_strict);
  /// False where that try is void already.
  bool forgive(int task, const FarmNode& node, std::int64_t offset);
  void note_failure(FarmNode& node, const TaskEvent& event);

  Elsewhere outcome_elsewhere(int task, const FarmNode& node) const;
  bool has_failed_twice(int task) const;
  void suspect(FarmNode& node) const;
  void give_evidence(FarmNode& node) const;
  void judge();
  void obey(FarmNode& node);
  void clear(FarmNode& node);
  /// A try of each.
  void waste(FarmNode& node, const std::vector<int>& tasks);
  /// Those that count for nothing once the node is set aside.
  std::vector<TaskEvent> failures_to_forgive(const FarmNode& node) const;
  void stop(FarmNode& node);
  void fence(FarmNode& node);

  /// The task's last failure no longer keeps it from running.
  void begin_trial(int task);
  void try_task_elsewhere(const FarmNode& node, int task);
  void try_elsewhere(const FarmNode& node, int tasks);
  void repeat(FarmNode& node);
  void note_repeat(FarmNode& node, const TaskEvent& event);
  void end_trials(FarmNode& node);

  void note_silence(FarmNode& node) const;
  void listen_for_silence(double seconds);
  /// Whether each node of the round is `so`, or has no workers that could be.
  bool are_all(bool (FarmNode::Presence::*so)() const) const;
  void end_round_if_idle(double now);

  const Job& job_;
  const Farm& farm_;
  Ledger& ledger_;
  NodePool& pool_;
  std::map<std::string, FarmNode> nodes_;  ///< By hostname.
  std::deque<NodePool::Member> replaced_;
  /// By task.
  std::unordered_map<int, std::vector<FailedTry>> failed_tries_;
  std::map<int, Handover> handed_over_;  ///< Until they end.
  std::set<int> repeats_;                ///< The tasks that suspects are to run in the next round.
  int successes_ = 0;

  Round round_;
  std::string directory_;
  JournalReader* reader_ = nullptr;
  double last_look_ = 0;
  double last_news_ = 0;  ///< Of an event or an order.
  double next_question_ = 0;
  bool is_round_over_ = false;
  bool is_closed_ = false;
  bool has_changed_ = false;
  bool wants_end_ = false;
  int handovers_ = 0;
};

/// Between two readings of the journals, so that the driver opens at most 200 a second.
double journal_look_seconds(const Farm& farm);

}  // namespace launch
