#include "work/farm/slot_guard.hpp"
#include <algorithm>
#include "base/error.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"

namespace launch {

namespace {

/// A slot with nothing else to do waits no longer for a task that is running elsewhere.
constexpr double patience_seconds = 10;

}  // namespace

SlotGuard::SlotGuard(const Round& round, const Place& place, JournalWriter& journal, TaskQueue& queue)
    : round_(round),
      slot_(place.slot),
      local_slot_(place.local_slot),
      workers_(place.workers),
      journal_(journal),
      queue_(queue),
      last_call_(sys::steady_seconds()),
      next_beat_(last_call_ + round.heartbeat_seconds) {
  // The driver has no orders for the first round before it has heard of a node.
  if (round.number == 1) next_look_ = last_call_ + 2;
}

void SlotGuard::read_journal() {
  reader_.read_journal(journal_.path(),
                       [this](const TaskEvent& event, const std::string& /*journal*/) { failures_.add(event); });
}

void SlotGuard::obey_orders() {
  // The whole job looks no more than 500 times a second.
  next_look_ = sys::steady_seconds() + std::max(2.0, round_.ranks / 500.0);
  const std::int64_t cleared_at = orders_.cleared_at;
  orders_ = parse_orders(sys::try_read_now(orders_path(journal_.path())).value_or(""));
  if (orders_.fence)
    throw Error("this node was given up as lost, and its tasks run elsewhere", "it stops now", exit_status::failed);
  if (orders_.cleared_at == cleared_at) return;
  read_journal();
  failures_.forget_before(orders_.cleared_at);
}

void SlotGuard::keep_alive() {
  constexpr double gap_seconds = 2;
  if (workers_ == 0) return;
  const double now = sys::steady_seconds();
  const bool was_frozen = now - std::exchange(last_call_, now) > gap_seconds;
  if (was_frozen || now >= next_look_) obey_orders();
  if (driver_watch_) driver_watch_->poll(now);
  if (now < next_beat_ || is_waiting_) return;
  next_beat_ = now + round_.heartbeat_seconds;
  // A line from any slot shows that the node is alive.
  if (journal_.size() == size_at_beat_) journal_.add({TaskEvent::alive});
  size_at_beat_ = journal_.size();
}

void SlotGuard::note(const TaskEvent& event) {
  if (event.is_success()) failed_seconds_.reset();
  if (event.is_failure()) failed_seconds_ = static_cast<double>(event.milliseconds) / 1000;
}

void SlotGuard::hand_over(int task, int tries) {
  has_handed_over_ = true;
  queue_.hand_over({task, tries, sys::host_name()});
}

bool SlotGuard::has_repeat() const {
  return orders_.repeat && orders_.repeat->local_slot == local_slot_ && orders_.repeat->task != repeated_task_;
}

/// Says whether there is one to run.
bool SlotGuard::begin_test() {
  if (tests_run_ >= orders_.tests[slot_]) return false;
  ++tests_run_;
  queue_.release();
  queue_.look_afar();
  return true;
}

bool SlotGuard::must_wait(double waited_seconds) {
  if (workers_ == 0 || (!failed_seconds_ && !orders_.is_held)) return false;
  read_journal();
  const auto is_suspect = [this] {
    return std::max(failures_.in_a_row(), failures_.in_a_row(slot_)) >= orders_.failure_limit;
  };
  if (orders_.is_held || is_suspect()) obey_orders();
  if (has_repeat()) return !failures_.is_alone(slot_, workers_);
  if (orders_.must_stop) return false;
  if (orders_.is_held) return !failures_.is_alone(slot_, workers_) || !begin_test();
  if (!failed_seconds_) return false;
  const double failed_seconds = *failed_seconds_;
  if (is_suspect()) return !begin_test();
  return waited_seconds < failures_.patience_seconds(orders_.failure_limit, workers_, failed_seconds);
}

/// Says whether to go on.
bool SlotGuard::wait(double since, const Pause& pause) {
  constexpr double moment_seconds = 0.1;
  const double waited_seconds = sys::steady_seconds() - since;
  queue_.release();
  if (waited_seconds >= moment_seconds && !std::exchange(is_waiting_, true)) journal_.add({TaskEvent::waits, workers_});
  const double shortest = std::max(0.02, round_.queues / 2000.0);
  return pause(std::clamp(waited_seconds / 10, shortest, std::max(shortest, 1.5))) && !queue_.is_closed();
}

/// A task that no other node has taken by now runs here again.
std::optional<Turn> SlotGuard::await_own_tasks(const Pause& pause) {
  const double since = sys::steady_seconds();
  std::optional<Turn> turn;
  while (!turn && has_handed_over_ && queue_.has_left_own_task() && wait(since, pause)) {
    keep_alive();
    if (orders_.must_stop) break;
    turn = queue_.next(sys::steady_seconds() > since + patience_seconds);
  }
  return turn;
}

std::optional<Turn> SlotGuard::next(const Pause& pause) {
  keep_alive();
  const double since = last_call_;
  while (must_wait(workers_ == 0 ? 0 : sys::steady_seconds() - since)) {
    if (!wait(since, pause)) return std::nullopt;
  }
  if (has_repeat()) {
    is_waiting_ = false;
    repeated_task_ = orders_.repeat.value_or(Orders::Repeat{}).task;
    return Turn{.task = repeated_task_};
  }
  if (orders_.must_stop) return std::nullopt;
  std::optional<Turn> turn = queue_.next();
  if (!turn) turn = await_own_tasks(pause);
  if (turn) is_waiting_ = false;
  keep_alive();
  return turn;
}

void SlotGuard::leave() {
  if (workers_ == 0 || orders_.fence) return;
  queue_.release();
  try {
    // To a node that has lost the mount, the queues look closed.
    journal_.add({sys::exists_now(sys::parent_of(journal_.path())) ? TaskEvent::left : TaskEvent::cut_off, workers_});
  } catch (const Error&) {
    return;  // The driver finds the node silent, or the round over.
  }
}

}  // namespace launch
