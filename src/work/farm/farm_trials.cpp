// FarmNodes: failed tasks that run again, to show whether their node is at fault.
//
// Such a task may succeed only since it finds what its first try left. So its failure stands unless the node is set
// aside. The orders say that from the start of the trial, in case the driver does not live to see its end.

#include <algorithm>
#include "sys/host.hpp"
#include "work/farm/farm_nodes.hpp"

namespace launch {

void FarmNodes::begin_trial(int task) {
  std::vector<FailedTry>& tries = failed_tries_[task];
  const auto last = std::find_if(tries.rbegin(), tries.rend(), [](const FailedTry& one) { return !one.is_void; });
  if (last == tries.rend()) return;
  last->is_void = true;
  last->node->trials.push_back({last->journal, last->event});
  give_order(last->journal, order::uphold(last->event.offset));
  ledger_.forgive(task);
}

void FarmNodes::try_task_elsewhere(const FarmNode& node, int task) {
  begin_trial(task);
  if (ledger_.state(task) == Ledger::waiting) hand_over(task, node.hostname, true);
}

void FarmNodes::try_elsewhere(const FarmNode& node, int tasks) {
  if (!node.suspicion) return;
  for (const TaskEvent& failure : node.suspicion->failures) {
    if (tasks == 0 || outcome_elsewhere(failure.task, node) != Elsewhere::untried) continue;
    try_task_elsewhere(node, failure.task);
    --tasks;
  }
}

void FarmNodes::repeat(FarmNode& node) {
  if (!node.suspicion) return;
  FarmNode::Suspicion& suspicion = *node.suspicion;
  const auto is_untried = [&](const TaskEvent& failure) {
    return outcome_elsewhere(failure.task, node) == Elsewhere::untried;
  };
  const auto failure = std::find_if(suspicion.failures.rbegin(), suspicion.failures.rend(), is_untried);
  if (failure == suspicion.failures.rend()) return;
  begin_trial(failure->task);
  suspicion.test_began.reset();
  suspicion.has_round_for_repeat = false;
  // If its slot has left by now, the next round gives the order again.
  const Orders::Repeat repeat{node.runs.local_slot(failure->slot), failure->task};
  suspicion.repeating = repeat;
  suspicion.is_held = true;
  give_order(node.journal, order::hold() + order::repeat(repeat));
}

void FarmNodes::note_repeat(FarmNode& node, const TaskEvent& event) {
  if (!node.suspicion) return;
  FarmNode::Suspicion& suspicion = *node.suspicion;
  if (!suspicion.repeating || suspicion.repeating->task != event.task) return;
  if (event.kind == TaskEvent::started) suspicion.test_began = sys::steady_seconds();
  if (!event.is_failure() && !event.is_success()) return;
  suspicion.repeating.reset();
  suspicion.has_passed_test = event.is_success();
  suspicion.was_tested = event.is_failure();
  // It may fail anywhere. Then another one is repeated, so the rest wait.
  if (event.is_failure()) try_task_elsewhere(node, event.task);
}

void FarmNodes::end_trials(FarmNode& node) {
  const std::vector<FarmNode::Trial> trials = std::exchange(node.trials, {});
  if (node.member->bad) {
    std::vector<int> tasks;
    for (const FarmNode::Trial& trial : trials) {
      give_order(trial.journal, order::void_try(trial.failure.offset));
      tasks.push_back(trial.failure.task);
    }
    waste(node, tasks);
    return;
  }
  for (const FarmNode::Trial& trial : trials) {
    TaskEvent failure = trial.failure;
    failure.kind = TaskEvent::upheld;
    ledger_.add({TaskEvent::started, failure.task});
    ledger_.add(failure);
  }
}

}  // namespace launch
