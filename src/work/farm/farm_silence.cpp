// FarmNodes: nodes that are silent, and rounds in which nobody is working.

#include <algorithm>
#include "base/units.hpp"
#include "drive/nodes/node_watch.hpp"
#include "work/farm/farm_nodes.hpp"
#include "work/farm/worker.hpp"

namespace launch {

/// Workers that were killed with their watchers, as for lack of memory, are silent on a healthy node.
void FarmNodes::note_silence(FarmNode& node) const {
  const int expected = size_of(node.runs.running()) + size_of(node.presence.waiting);
  const RollCall* roll_call = pool_.roll_call();
  const auto alive = roll_call != nullptr ? roll_call->count_processes(node.member->host, worker_word) : std::nullopt;
  node.presence.has_lost_workers = alive && *alive < std::max(1, expected);
  if (!node.presence.has_lost_workers)
    node.member->evidence.silence = "was silent for " + format_duration(silence_seconds(job_));
}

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
    if (node.presence.quiet_seconds >= silence_seconds(job_) && node.member->evidence.silence.empty())
      note_silence(node);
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
    // A slot that has waited for long sleeps for a second or two before it sees its orders.
    const auto has_test = [](const auto& entry) { return entry.second.has_test(); };
    const bool may_start_test = idle_seconds < 4 * grace_seconds && std::any_of(nodes_.begin(), nodes_.end(), has_test);
    is_closed_ = has_spare_to_use || is_overdue || (!may_start_test && are_all(&FarmNode::Presence::is_idle));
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
