#include "work/farm/farm_nodes.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {

namespace {

/// `event` is of the slot that is being tested.
void note_test(FarmNode::Suspicion& suspicion, const TaskEvent& event) {
  if (event.kind == TaskEvent::started) suspicion.test_began = sys::steady_seconds();
  if (!event.ends_try() && !event.leaves()) return;
  suspicion.testing_slot.reset();
  if (event.is_failure() && !suspicion.is_test_early) suspicion.was_tested = true;
  suspicion.has_passed_test = event.is_success();
  if (event.is_failure()) suspicion.failures.push_back(event);
}

}  // namespace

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
    return one.node == &node && one.event.offset == offset && !one.is_void;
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

bool FarmNodes::is_handed_over(int task) const {
  return repeats_.contains(task) || (pool_.nodes() > 1 && handed_over_.contains(task));
}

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
      if (!node.member->bad && node.suspicion->repeating) {
        node.suspicion->has_round_for_repeat = true;
        give_order(journal_of(node), order::hold() + order::repeat(*node.suspicion->repeating));
      }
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
  if (journal_of(node) == node.journal) ++node.failures;
  has_changed_ = true;
  failed_tries_[event.task].push_back({&node, journal_of(node), event});
  if (ledger_.state(event.task) != Ledger::waiting) return;
  // Its worker has counted a try that has become void since. Otherwise that try's journal is only yet to be read.
  const std::vector<FailedTry>& tries = failed_tries_[event.task];
  const bool has_void_try = std::any_of(tries.begin(), tries.end(), [](const FailedTry& one) { return one.is_void; });
  if (event.kind == TaskEvent::ended && has_void_try) hand_over(event.task, node.hostname, false);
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
  if (!node.member->bad) node.member->evidence.silence.clear();
  presence.queue = queue_of_slot(std::max(0, event.slot), round_.ranks, round_.queues);
  if (event.kind == TaskEvent::alive || event.kind == TaskEvent::printed) return;
  last_news_ = sys::steady_seconds();
  presence.waiting.erase(event.slot);
  if (!event.is_about_task()) {
    presence.workers = event.task;
    (event.kind == TaskEvent::waits ? presence.waiting : presence.left).insert(event.slot);
  }
  if (event.kind == TaskEvent::cut_off && !node.member->bad) {
    node.member->evidence.report = {.state = NodeReport::unfit,
                                    .fault = "lost the output directory " + job_.run_directory};
    pool_.judge();
  }
  if (journal == node.journal) node.runs.add(event);
  if (event.is_about_task() && (event.task < 1 || event.task > ledger_.size())) return;

  if (event.is_success() || event.is_failure()) handed_over_.erase(event.task);
  if (event.is_success()) {
    node.has_succeeded = true;
    ++successes_;
  }
  if (event.is_failure()) note_failure(node, event);
  if (event.is_failure() && node.is_stopped && forgive(event.task, node, event.offset)) waste(node, {event.task});
  const bool is_of_test = node.suspicion && node.suspicion->testing_slot == event.slot && journal == node.journal;
  if (is_of_test) note_test(*node.suspicion, event);
  if (event.is_about_task()) note_repeat(node, event);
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
  repeats_.clear();
  for (auto& [name, node] : nodes_) {
    if (node.member->bad) stop(node);
    if (node.suspicion && node.suspicion->repeating) repeats_.insert(node.suspicion->repeating->task);
  }
  return has_changed_;
}

void FarmNodes::end_run() {
  constexpr int most_named = 50;
  for (auto& [name, node] : nodes_) {
    end_trials(node);
    if (node.moved_tasks.empty()) continue;
    Words tasks;
    for (const int task : node.moved_tasks) {
      if (size_of(tasks) < most_named) tasks.push_back(std::to_string(task));
    }
    if (size_of(node.moved_tasks) > most_named) tasks.emplace_back("...");
    sys::write_all(2, fmt::format("launch: tasks that had started on {} and were moved: {}\n", node.member->host.name,
                                  join(tasks, ", ")));
  }
}

void FarmNodes::replace_bad_nodes() {
  if (pool_.spares() == 0 || pool_.count_bad() == 0) return;
  pool_.find_lost_nodes();
  for (auto& [name, node] : nodes_) {
    if (node.member->bad) node.member = &replaced_.emplace_back(*node.member);
  }
  pool_.replace_bad_nodes("a spare");
}

}  // namespace launch
