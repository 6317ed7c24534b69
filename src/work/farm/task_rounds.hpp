#pragma once

#include <map>
#include <memory>

#include "drive/step_source.hpp"
#include "model/job.hpp"
#include "record/status_file.hpp"
#include "work/farm/farm_nodes.hpp"
#include "work/farm/journal.hpp"

namespace launch {

/// The driver's half of a farm: it sets each round up, reads the journals, and shows each task's output once it has
/// ended.
class TaskRounds {
 public:
  /// Knows what earlier attempts have done.
  TaskRounds(const Job& job, NodePool& pool);

  /// Whether tasks are waiting, and --stop-after allows them.
  bool has_work() const;
  int unfinished() const { return ledger_.counts().unfinished(); }
  Round begin();
  /// Reads the journals, unless that was done a moment ago.
  void collect_if_due();
  void collect();
  /// Says whether another could get further. With `may_run_more`, tasks that a bad node has failed wait again.
  bool end(bool may_run_more);
  /// Call it when no round follows, before `judge`.
  void end_run();
  bool has_heard_all_leave() const { return nodes_ && nodes_->has_heard_all_leave(); }
  bool wants_end() const { return nodes_ && nodes_->wants_end(); }

  /// The result for the run, given that of the last step of workers.
  StepResult judge(StepResult workers) const;

 private:
  void show(const TaskEvent& event, const std::string& journal);
  void write(int stream, std::string_view bytes);
  void write_progress() const;

  const Job& job_;
  Farm farm_;
  Ledger ledger_;
  NodePool& pool_;
  std::optional<FarmNodes> nodes_;  ///< In a farm of several nodes.
  int round_;
  std::optional<JournalReader> reader_;
  OutputReader output_;
  std::map<int, std::pair<TaskEvent, std::string>> printing_;  ///< Running tasks that have output, and their journals.
  double began_ = 0;
  double next_look_ = 0;
  double next_progress_ = 0;
  int unfinished_before_ = 0;
  std::string lost_output_;
};

/// Starts the workers once, and again if they have left tasks: their queues allow that, and a bad node causes it.
std::unique_ptr<StepSource> farm_steps(const StepContext& context);

}  // namespace launch
