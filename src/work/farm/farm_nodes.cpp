#include "work/farm/farm_nodes.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"
#include "drive/nodes/node_watch.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

FarmNodes::FarmNodes(const Job& job, const Farm& farm, Ledger& ledger, NodePool& pool)
    : job_(job), farm_(farm), ledger_(ledger), pool_(pool) {}

// Orders and tasks.

std::string FarmNodes::journal_of(const FarmNode& node) const {
  return journal_path(directory_, node.hostname, farm_.queues);
}

void FarmNodes::give_order(const std::string& journal, const std::string& line) {
  const std::string path = orders_path(journal);
  sys::try_make_directories(sys::parent_of(path));
  if (!sys::append_to_file(path, "\n" + line))
    throw sys::system_error("write " + path, "free some space, and use launch rerun --failed", exit_status::failed);
  last_news_ = sys::steady_seconds();
  has_changed_ = true;
}

void FarmNodes::hand_over(int task, const std::string& host, bool is_strict) {
  const Handover& handover = handed_over_[task] = {task, ledger_.tries(task), host, is_strict};
  if (is_round_over_) return;
  std::vector<int> queues;
  for (const auto& [name, node] : nodes_) {
    if (node.takes_work() && name != host) queues.push_back(node.presence.queue);
  }
  ++handovers_;
  launch::hand_over(directory_, queues.empty() ? handovers_ % round_.queues : queues[handovers_ % queues.size()],
                    handover);
  last_news_ = sys::steady_seconds();
}

bool FarmNodes::forgive(int task, const FarmNode& node, std::int64_t offset) {
  std::vector<FailedTry>& tries = failed_tries_[task];
  const auto it = std::find_if(tries.begin(), tries.end(), [&](const FailedTry& one) {
    return one.node == &node && one.offset == offset && !one.is_void;
  });
  if (it == tries.end()) return false;
  it->is_void = true;
  give_order(it->journal, order::void_try(offset));
  const bool had_failed = ledger_.state(task) == Ledger::failed;
  ledger_.forgive(task);
  if (had_failed && ledger_.state(task) == Ledger::waiting) hand_over(task, node.hostname, true);
  return true;
}

// Rounds.

bool FarmNodes::is_handed_over(int task) const { return pool_.nodes() > 1 && handed_over_.contains(task); }

void FarmNodes::begin_round(const Round& round, const std::string& directory, JournalReader& reader) {
  round_ = round;
  directory_ = directory;
  reader_ = &reader;
  last_look_ = last_news_ = sys::steady_seconds();
  is_round_over_ = is_closed_ = wants_end_ = false;
  for (auto& [name, node] : nodes_) {
    node.presence = {};
    if (node.member->bad || node.suspicion) {
      give_order(journal_of(node), order::stop());
      continue;
    }
    node.runs = {};
    node.journal = journal_of(node);
    if (node.failure_limit > first_failure_limit) give_order(node.journal, order::clear(0, node.failure_limit));
  }
  std::erase_if(handed_over_, [&](const auto& entry) {
    return !is_handed_over(entry.first) || ledger_.state(entry.first) != Ledger::waiting;
  });
  for (const auto& [task, handover] : std::map(handed_over_)) hand_over(task, handover.host, handover.is_strict);
  has_changed_ = false;
}

void FarmNodes::note_failure(FarmNode& node, const TaskEvent& event) {
  // A broken program may fail millions of times.
  constexpr std::size_t most_tasks = 200'000;
  const auto is_suspect = [](const auto& entry) { return entry.second.suspicion.has_value(); };
  if (failed_tries_.size() > most_tasks && std::none_of(nodes_.begin(), nodes_.end(), is_suspect)) {
    failed_tries_.clear();
    for (auto& [name, other] : nodes_) clear(other);
  }
  ++node.failures;
  has_changed_ = true;
  failed_tries_[event.task].push_back({&node, journal_of(node), event.offset});
  if (ledger_.state(event.task) != Ledger::waiting) return;
  // Its worker has counted a try that has become void since.
  if (event.kind == TaskEvent::ended) hand_over(event.task, node.hostname, false);
  if (event.kind == TaskEvent::retried) handed_over_[event.task] = {.task = event.task, .host = node.hostname};
}

void FarmNodes::add(const TaskEvent& event, const std::string& journal) {
  FarmNode& node = nodes_[base_name(journal)];
  if (node.member == nullptr) {
    node.hostname = base_name(journal);
    node.journal = journal;
    node.member = &pool_.member_of(node.hostname, std::max(0, event.slot));
  }
  FarmNode::Presence& presence = node.presence;
  presence.is_heard = true;
  presence.quiet_seconds = 0;
  presence.queue = queue_of_slot(std::max(0, event.slot), round_.ranks, round_.queues);
  if (event.kind == TaskEvent::alive || event.kind == TaskEvent::printed) return;
  last_news_ = sys::steady_seconds();
  presence.waiting.erase(event.slot);
  if (!event.is_about_task()) {
    presence.workers = event.task;
    (event.kind == TaskEvent::waits ? presence.waiting : presence.left).insert(event.slot);
  }
  if (journal == node.journal) node.runs.add(event);
  if (event.is_about_task() && (event.task < 1 || event.task > ledger_.size())) return;

  if (event.is_success() || event.is_failure()) handed_over_.erase(event.task);
  if (event.is_success()) {
    node.has_succeeded = true;
    ++successes_;
  }
  if (event.is_failure()) note_failure(node, event);
  if (event.is_failure() && node.is_stopped) waste(node, forgive(event.task, node, event.offset) ? 1 : 0);
  const bool ends_test = event.ends_try() || event.kind == TaskEvent::left;
  if (node.suspicion && node.suspicion->testing_slot == event.slot && ends_test) {
    node.suspicion->testing_slot.reset();
    node.suspicion->was_tested = event.is_failure();
  }
}

void FarmNodes::look() {
  const double now = sys::steady_seconds();
  listen_for_silence(now - std::exchange(last_look_, now));
  judge();
  end_round_if_idle(now);
}

bool FarmNodes::end_round(bool may_run_more) {
  is_round_over_ = true;
  if (may_run_more) judge();
  for (auto& [name, node] : nodes_) {
    if (node.member->bad) stop(node);
  }
  return has_changed_;
}

void FarmNodes::replace_bad_nodes() {
  if (pool_.spares() == 0 || pool_.count_bad() == 0) return;
  pool_.find_lost_nodes();
  for (auto& [name, node] : nodes_) {
    if (node.member->bad) node.member = &replaced_.emplace_back(*node.member);
  }
  pool_.replace_bad_nodes("a spare");
}

// Evidence and rulings.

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

void FarmNodes::suspect(FarmNode& node) const {
  // In a small run, a node may find no more tasks to fail.
  constexpr int limit_at_end = 3;
  const bool has_only_failed = !node.has_succeeded && node.failure_limit == first_failure_limit;
  const bool is_past = is_round_over_ || node.journal != journal_of(node);
  std::vector<TaskEvent> run = node.runs.long_run(is_past && has_only_failed ? limit_at_end : node.failure_limit);
  if (run.empty() || node.member->bad) return node.suspicion.reset();
  if (!node.suspicion) node.suspicion = FarmNode::Suspicion{};
  node.suspicion->failures = std::move(run);
}

void FarmNodes::give_evidence(FarmNode& node) const {
  node.member->evidence.tasks.reset();
  if (!node.suspicion) return;
  const FarmNode::Suspicion& suspicion = *node.suspicion;
  const bool is_working = !is_round_over_ && !is_closed_ && node.journal == journal_of(node);
  TaskEvidence tasks{.can_test = is_working && !node.presence.left.contains(suspicion.failures.back().slot),
                     .was_tested = suspicion.was_tested,
                     .is_testing = is_working && suspicion.testing_slot};
  std::set<int> seen;
  for (const TaskEvent& failure : suspicion.failures) {
    if (!seen.insert(failure.task).second) continue;
    const Elsewhere outcome = outcome_elsewhere(failure.task, node);
    tasks.untried += outcome == Elsewhere::untried ? 1 : 0;
    tasks.pending += outcome == Elsewhere::pending ? 1 : 0;
    tasks.succeeded += outcome == Elsewhere::succeeded ? 1 : 0;
    tasks.failed += outcome == Elsewhere::failed ? 1 : 0;
  }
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
    if (!node.member->bad) failures += node.failures - (node.suspicion ? size_of(node.suspicion->failures) : 0);
  }
  for (auto& [name, node] : nodes_) give_evidence(node);
  pool_.count_tries(successes_, failures, is_round_over_);
  if (has_evidence) pool_.judge();
  for (auto& [name, node] : nodes_) obey(node);
}

void FarmNodes::obey(FarmNode& node) {
  if (node.member->bad) return stop(node);
  if (!node.suspicion) return;
  const Ruling& ruling = node.member->ruling;
  if (ruling.action == Ruling::try_elsewhere) {
    try_elsewhere(node, ruling.tasks);
  } else if (ruling.action == Ruling::test_again) {
    const int slot = node.suspicion->testing_slot.emplace(node.suspicion->failures.back().slot);
    give_order(node.journal, order::test(slot));
  } else if (ruling.action == Ruling::clear) {
    // So that a long block of failing tasks makes only a few of them run twice.
    constexpr int growth = 10;
    node.failure_limit = std::min(node.failure_limit, limits::tasks) * growth;
    clear(node);
  }
}

void FarmNodes::try_elsewhere(const FarmNode& node, int tasks) {
  for (const TaskEvent& failure : node.suspicion ? node.suspicion->failures : std::vector<TaskEvent>{}) {
    if (tasks == 0 || outcome_elsewhere(failure.task, node) != Elsewhere::untried) continue;
    const std::vector<FailedTry>& tries = failed_tries_[failure.task];
    const auto last = std::find_if(tries.rbegin(), tries.rend(), [](const FailedTry& one) { return !one.is_void; });
    if (last != tries.rend()) forgive(failure.task, *last->node, last->offset);
    --tasks;
  }
}

void FarmNodes::clear(FarmNode& node) {
  node.suspicion.reset();
  node.member->evidence.tasks.reset();
  node.runs.forget_before(INT64_MAX);
  const std::string journal = journal_of(node);
  give_order(journal, order::clear(reader_->offset_in(journal), node.failure_limit));
}

void FarmNodes::waste(FarmNode& node, int tries) {
  if (!node.member->bad || tries == 0) return;
  node.member->bad->wasted_tries += tries;
  pool_.record(*node.member);
}

void FarmNodes::stop(FarmNode& node) {
  if (node.member->is_stuck() && !node.presence.is_fenced && node.presence.is_heard) fence(node);
  if (std::exchange(node.is_stopped, true)) return;
  node.suspicion.reset();
  node.member->evidence.tasks.reset();
  give_order(journal_of(node), order::stop());
  const std::vector<TaskEvent> failures = node.runs.all();
  for (const TaskEvent& failure : failures) forgive(failure.task, node, failure.offset);
  waste(node, size_of(failures));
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
  waste(node, size_of(tasks));
}

// Silence, and the end of a round.

void FarmNodes::listen_for_silence(double seconds) {
  constexpr double question_seconds = 10;
  const int beat_seconds = round_.heartbeat_seconds;
  const auto should_be_heard = [&](const FarmNode& node) {
    const FarmNode::Presence& presence = node.presence;
    const bool is_at_rest = is_closed_ ? presence.is_done() : presence.is_idle();
    return presence.is_heard && !presence.is_fenced && !is_at_rest;
  };
  const auto is_quiet = [&](const FarmNode& node) {
    return should_be_heard(node) && node.presence.quiet_seconds > 3 * beat_seconds;
  };
  const auto quiet =
      std::count_if(nodes_.begin(), nodes_.end(), [&](const auto& entry) { return is_quiet(entry.second); });
  for (auto& [name, node] : nodes_) {
    // Where most nodes are quiet, it is the file system that has stalled. So it may be where we were held up ourselves.
    if (!should_be_heard(node) || (is_quiet(node) && 2 * quiet > round_.queues)) continue;
    node.presence.quiet_seconds += std::min(seconds, 2 * journal_look_seconds(farm_));
    if (node.presence.quiet_seconds < silence_seconds(job_)) continue;
    node.member->evidence.silence = "was silent for " + format_duration(silence_seconds(job_));
  }
  if (quiet == 0 || last_look_ < next_question_) return;
  next_question_ = last_look_ + question_seconds;
  pool_.find_lost_nodes();
  pool_.judge();
}

bool FarmNodes::are_all(bool (FarmNode::Presence::*so)() const) const {
  std::set<const NodePool::Member*> accounted;
  for (const auto& [name, node] : nodes_) {
    if (!node.presence.is_heard) continue;
    if (!(node.presence.*so)() && !node.member->is_stuck()) return false;
    accounted.insert(node.member);
  }
  for (const NodePool::Member& member : pool_.members()) {
    const bool has_no_workers = member.evidence.report && member.evidence.report->state >= NodeReport::refused;
    if (member.bad || has_no_workers) accounted.insert(&member);
  }
  return size_of(accounted) >= job_.nodes.nodes;
}

bool FarmNodes::has_heard_all_leave() const { return are_all(&FarmNode::Presence::is_done); }

/// Closing the queues is always safe: what is left in them goes to the next round.
void FarmNodes::end_round_if_idle(double now) {
  constexpr double grace_seconds = 0.5;
  const double idle_seconds = now - last_news_;
  const bool has_spare_to_use = pool_.spares() > 0 && pool_.count_bad() > 0;
  if (idle_seconds < grace_seconds && !has_spare_to_use) return;
  const auto has_waiting_slot = [](const auto& entry) { return !entry.second.presence.waiting.empty(); };
  if (!is_closed_ && (has_spare_to_use || std::any_of(nodes_.begin(), nodes_.end(), has_waiting_slot))) {
    // Some worker may never have started.
    const bool is_overdue = ledger_.counts().running == 0 && idle_seconds > job_.file_wait_seconds;
    is_closed_ = has_spare_to_use || is_overdue || are_all(&FarmNode::Presence::is_idle);
    if (is_closed_) close_queues(directory_);
  }
  const auto holds_up_starter = [this](const NodePool::Member& member) {
    return member.is_stuck() && !pool_.is_left_out(member);
  };
  const bool is_held_up = std::any_of(pool_.members().begin(), pool_.members().end(), holds_up_starter);
  // The other nodes' watchers need a moment to report.
  wants_end_ = is_held_up && idle_seconds > 4 * grace_seconds && has_heard_all_leave();
}

double journal_look_seconds(const Farm& farm) { return std::max(0.1, farm.queues / 200.0); }

}  // namespace launch
