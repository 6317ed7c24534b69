// FarmNodes: from failed tasks to evidence, and from rulings to orders.

#include <algorithm>
#include <iterator>
#include "base/limits.hpp"
#include "sys/host.hpp"
#include "work/farm/farm_nodes.hpp"

namespace launch {

FarmNodes::Elsewhere FarmNodes::outcome_elsewhere(int task, const FarmNode& node) const {
  if (ledger_.state(task) == Ledger::succeeded) return Elsewhere::succeeded;
  bool may_have_witness = false;
  const auto known = failed_tries_.find(task);
  for (const FailedTry& one : known == failed_tries_.end() ? std::vector<FailedTry>{} : known->second) {
    if (one.node == &node || one.node->member->bad || one.node->suspicion) continue;
    if (one.node->is_witness() || is_round_over_) return Elsewhere::failed;
    may_have_witness = true;
  }
  return ledger_.state(task) != Ledger::failed || may_have_witness ? Elsewhere::pending : Elsewhere::untried;
}

bool FarmNodes::has_failed_twice(int task) const {
  const auto tries = failed_tries_.find(task);
  return tries != failed_tries_.end() && tries->second.size() > 1;
}

void FarmNodes::suspect(FarmNode& node) const {
  // In a small run, a node may find no more tasks to fail.
  constexpr int limit_at_end = 3;
  const bool has_only_failed = !node.has_succeeded && node.failure_limit == first_failure_limit;
  const bool is_past = is_round_over_ || node.journal != journal_of(node);
  std::vector<TaskEvent> run = node.runs.long_run(is_past && has_only_failed ? limit_at_end : node.failure_limit);
  const bool is_on_trial = node.suspicion && (node.suspicion->is_held || !node.trials.empty());
  if (is_on_trial && !node.member->bad) {
    // Only a ruling ends that. A success may be a healthy slot's, or an older task's.
    const std::vector<TaskEvent> earlier = std::exchange(node.suspicion->failures, {});
    std::set_union(earlier.begin(), earlier.end(), run.begin(), run.end(), std::back_inserter(node.suspicion->failures),
                   [](const TaskEvent& a, const TaskEvent& b) { return a.offset < b.offset; });
    return;
  }
  const auto has_succeeded = [this](const TaskEvent& failure) {
    return ledger_.state(failure.task) == Ledger::succeeded;
  };
  const bool retries_sufficed =
      !node.suspicion && size_of(run) < node.failure_limit && std::all_of(run.begin(), run.end(), has_succeeded);
  if (run.empty() || retries_sufficed || node.member->bad) return node.suspicion.reset();
  if (!node.suspicion) node.suspicion = FarmNode::Suspicion{.began = sys::steady_seconds()};
  node.suspicion->failures = std::move(run);
}

void FarmNodes::give_evidence(FarmNode& node) const {
  node.member->evidence.tasks.reset();
  if (!node.suspicion) return;
  constexpr double early_test_seconds = 10;
  constexpr double patience_seconds = 3;
  const double now = sys::steady_seconds();
  const FarmNode::Suspicion& suspicion = *node.suspicion;
  const bool is_working = !is_round_over_ && !is_closed_ && node.journal == journal_of(node);
  TaskEvidence tasks{.can_test = is_working && !node.presence.left.contains(suspicion.failures.back().slot),
                     .was_tested = suspicion.was_tested,
                     .is_testing = suspicion.repeating || (is_working && suspicion.testing_slot),
                     .is_kept_waiting = suspicion.tests == 0 && now > suspicion.began + early_test_seconds,
                     .has_never_worked = !node.has_succeeded,
                     .has_passed_test = suspicion.has_passed_test,
                     // With retries, the success of a second try counts anyway.
                     .needs_repeat = farm_.retries == 0};
  std::set<int> seen;
  double longest_seconds = 0;
  for (const TaskEvent& failure : suspicion.failures) {
    longest_seconds = std::max(longest_seconds, static_cast<double>(failure.milliseconds) / 1000);
    if (!seen.insert(failure.task).second) continue;
    const Elsewhere outcome = outcome_elsewhere(failure.task, node);
    tasks.untried += outcome == Elsewhere::untried ? 1 : 0;
    tasks.pending += outcome == Elsewhere::pending ? 1 : 0;
    tasks.succeeded += outcome == Elsewhere::succeeded ? 1 : 0;
    tasks.failed += outcome == Elsewhere::failed ? 1 : 0;
    if (outcome == Elsewhere::succeeded && has_failed_twice(failure.task)) tasks.needs_repeat = false;
  }
  // A repeat that a whole round has not run never will.
  if (suspicion.repeating && suspicion.has_round_for_repeat && is_round_over_) tasks.has_passed_test = true;
  const double test_seconds = tasks.is_testing ? now - suspicion.test_began.value_or(now) : 0;
  tasks.has_outlasted = test_seconds > 3 * longest_seconds + patience_seconds + journal_look_seconds(farm_);
  node.member->evidence.tasks = tasks;
}

void FarmNodes::judge() {
  const bool has_stopped = farm_.stop_after > 0 && ledger_.counts().failed >= farm_.stop_after;
  int failures = 0;
  bool has_evidence = false;
  for (auto& [name, node] : nodes_) {
    suspect(node);
    if (has_stopped) node.suspicion.reset();
    has_evidence = has_evidence || node.suspicion || (!node.member->bad && !node.member->evidence.silence.empty());
    const int in_question = node.suspicion ? std::max(size_of(node.suspicion->failures), node.runs.count()) : 0;
    if (!node.member->bad) failures += node.failures - in_question;
  }
  for (auto& [name, node] : nodes_) give_evidence(node);
  pool_.count_tries(successes_, failures, is_round_over_);
  if (has_evidence) pool_.judge();
  for (auto& [name, node] : nodes_) {
    obey(node);
    if (!node.suspicion) end_trials(node);
  }
}

void FarmNodes::obey(FarmNode& node) {
  if (node.member->bad) return stop(node);
  if (!node.suspicion) return;
  const Ruling& ruling = node.member->ruling;
  if (ruling.action == Ruling::try_elsewhere) {
    try_elsewhere(node, ruling.tasks);
  } else if (ruling.action == Ruling::repeat) {
    repeat(node);
  } else if (ruling.action == Ruling::test_again) {
    FarmNode::Suspicion& suspicion = *node.suspicion;
    ++suspicion.tests;
    suspicion.is_test_early = node.member->evidence.tasks.value_or(TaskEvidence{}).succeeded == 0;
    suspicion.test_began.reset();
    if (!suspicion.is_test_early && !std::exchange(suspicion.is_held, true)) give_order(node.journal, order::hold());
    give_order(node.journal, order::test(suspicion.testing_slot.emplace(suspicion.failures.back().slot)));
  } else if (ruling.action == Ruling::clear) {
    // So that a long block of failing tasks makes only a few of them run twice.
    constexpr int growth = 10;
    node.failure_limit = std::min(node.failure_limit, limits::tasks) * growth;
    clear(node);
  }
}

void FarmNodes::clear(FarmNode& node) {
  node.suspicion.reset();
  node.member->evidence.tasks.reset();
  node.runs.forget_before(INT64_MAX);
  const std::string journal = journal_of(node);
  give_order(journal, order::clear(reader_->offset_in(journal), node.failure_limit));
}

void FarmNodes::waste(FarmNode& node, const std::vector<int>& tasks) {
  if (!node.member->bad || tasks.empty()) return;
  node.moved_tasks.insert(tasks.begin(), tasks.end());
  node.member->bad->wasted_tries += size_of(tasks);
  pool_.record(*node.member);
}

/// A failure that a success has followed may be a bad input's. It is taken for the node's where that is known to fail
/// good tasks, and no task has failed on a working node.
std::vector<TaskEvent> FarmNodes::failures_to_forgive(const FarmNode& node) const {
  const bool fails_good_tasks = node.suspicion && node.suspicion->was_tested && !node.member->is_stuck();
  const auto has_own_failures = [](const auto& entry) {
    return entry.second.failures > 0 && entry.second.is_witness();
  };
  const bool was_cleared = node.failure_limit > first_failure_limit;
  if (!fails_good_tasks || was_cleared || std::any_of(nodes_.begin(), nodes_.end(), has_own_failures))
    return node.runs.all();
  std::vector<TaskEvent> failures;
  for (const auto& [task, tries] : failed_tries_) {
    for (const FailedTry& one : tries) {
      if (one.node == &node) failures.push_back(one.event);
    }
  }
  return failures;
}

void FarmNodes::stop(FarmNode& node) {
  if (node.member->is_stuck() && !node.presence.is_fenced && node.presence.is_heard) fence(node);
  if (std::exchange(node.is_stopped, true)) return;
  const std::vector<TaskEvent> failures = failures_to_forgive(node);
  node.suspicion.reset();
  node.member->evidence.tasks.reset();
  give_order(journal_of(node), order::stop());
  std::vector<int> forgiven;
  for (const TaskEvent& failure : failures) {
    if (forgive(failure.task, node, failure.offset)) forgiven.push_back(failure.task);
  }
  waste(node, forgiven);
  end_trials(node);
}

void FarmNodes::fence(FarmNode& node) {
  const std::string journal = journal_of(node);
  node.presence.is_fenced = true;
  std::vector<int> tasks;
  for (const auto& [slot, task] : journal == node.journal ? node.runs.running() : std::map<int, int>{})
    tasks.push_back(task);
  reader_->fence(journal);
  give_order(journal, order::fence(reader_->offset_in(journal), tasks));
  for (const int task : tasks) {
    if (ledger_.add({TaskEvent::interrupted, task}) && ledger_.state(task) == Ledger::waiting)
      hand_over(task, node.hostname, true);
  }
  waste(node, tasks);
}

}  // namespace launch
