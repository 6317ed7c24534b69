#include "work/farm/queue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include <climits>
#include <span>
#include "base/lines.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"
#include "sys/signals.hpp"

namespace launch {
namespace {

constexpr int queues_per_directory = 500;
/// So that a node's work does not grow with the number of nodes.
constexpr int most_neighbours = 16;

std::string queue_path(const std::string& root, int queue) {
  return fmt::format("{}/{}/{}", root, queue / queues_per_directory, queue);
}

std::string range_path(const std::string& root, int queue, std::int64_t first, std::int64_t end) {
  return fmt::format("{}/{}-{}", queue_path(root, queue), first, end);
}

/// A host's name may be too long for a part of a file's.
std::string key_of(std::string_view host) { return fmt::format("{:x}", std::hash<std::string_view>{}(host)); }

/// Slots that collide must not try again in step.
void pause_at_random(double most_seconds) {
  static std::minstd_rand random(static_cast<unsigned>(sys::now_microseconds()));
  sys::wait_to_read({}, std::uniform_real_distribution<>(0, most_seconds)(random));
}

}  // namespace

void create_queues(const std::string& round_directory, int positions, int queues, int failures) {
  const std::string root = round_directory + "/queues";
  const auto create = [](const std::string& path, bool is_wanted) {
    if (!sys::try_make_directories(sys::parent_of(path)) || (is_wanted && !sys::open_to_append(path)))
      throw sys::system_error("create " + path, "free some space, and use launch rerun --failed", exit_status::failed);
  };
  const auto bound = [&](std::int64_t queue) { return (queue * positions + queues - 1) / queues; };
  for (int queue = 0; queue < queues; ++queue)
    create(range_path(root, queue, bound(queue), bound(queue + 1)), bound(queue) < bound(queue + 1));
  create(fmt::format("{}/failures/{}", root, failures), true);
}

void remove_queues(const std::string& round_directory) {
  for (const char* name : {"/queues", "/queues.closed", "/todo"}) sys::remove_tree(round_directory + name);
}

void hand_over(const std::string& round_directory, int queue, const Handover& handover) {
  LineWriter name('.');
  name.word("again").number(handover.task).number(handover.tries).word(key_of(handover.host)).flag(handover.is_strict);
  sys::open_to_append(queue_path(round_directory + "/queues", queue) + "/" + name.text());
}

void close_queues(const std::string& round_directory) {
  sys::rename_file(round_directory + "/queues", round_directory + "/queues.closed");
}

int queue_of_slot(int slot, int slots, int queues) {
  return static_cast<int>(std::int64_t{slot} * queues / slots % queues);
}

TaskQueue::TaskQueue(const std::string& round_directory, int slot, int slots, int queues, std::string_view host)
    : round_directory_(round_directory),
      root_(round_directory + "/queues"),
      host_key_(key_of(host)),
      slot_(slot),
      own_(queue_of_slot(slot, slots, queues)),
      slots_each_((slots + queues - 1) / queues),
      order_{own_},
      // A node then renames about 50 times a second at most, however short its tasks are.
      hold_seconds_(std::clamp(0.02 * slots_each_, 0.1, 2.5)) {
  // Near and far ones, since neighbouring tasks tend to be alike. Each slot of a node knows other nodes.
  const int others = queues - 1;
  const int neighbours = std::min(others, most_neighbours);
  for (int i = 0; i < neighbours; ++i)
    order_.push_back((own_ + 1 + (slot + i * others / neighbours) % others) % queues);
  order_.push_back(own_);
}

bool TaskQueue::publish(Range range) const {
  return range.size() == 0 || sys::open_to_append(range_path(root_, own_, range.first, range.end));
}

/// The mark keeps idle slots from leaving while this one may yet give tasks back.
void TaskQueue::mark_holding(bool holds) {
  if (holds == std::exchange(is_marked_, holds)) return;
  const std::string path = fmt::format("{}/held.{}", queue_path(root_, own_), slot_);
  holds ? void(sys::open_to_append(path)) : void(sys::remove_file(path));
}

void TaskQueue::hand_over(const Handover& handover) const {
  const int neighbours = size_of(order_) - 2;
  launch::hand_over(round_directory_, order_[1 + handover.task % neighbours], handover);
}

bool TaskQueue::take_handover(int queue, const std::string& name, bool takes_back) {
  LineReader fields(name, '.');
  if (fields.word() != "again") return false;
  const Turn turn{.task = fields.number_up_to(INT_MAX).value_or(0), .tries = fields.number_up_to(INT_MAX).value_or(0)};
  const bool is_own = fields.word() == host_key_;
  const bool is_strict = fields.word() == "1";
  if (is_own && !is_strict && !takes_back) has_left_own_task_ = true;
  if (turn.task == 0 || (is_own && (is_strict || !takes_back))) return false;
  if (sys::remove_file(queue_path(root_, queue) + "/" + name)) handed_ = turn;
  return handed_.has_value();
}

Turn TaskQueue::take_held() {
  if (handed_) return *std::exchange(handed_, std::nullopt);
  return {.position = held_.first++};
}

TaskQueue::Found TaskQueue::take_from(int queue, bool takes_back) {
  Range best;
  bool has_holder = false;
  for (const auto& name : sys::list_directory(queue_path(root_, queue))) {
    if (take_handover(queue, name, takes_back)) {
      mark_holding(false);
      return Found::work;
    }
    const auto [first, end] = split_once(name, '-');
    const Range range{static_cast<int>(decimal(first).value_or(0)), static_cast<int>(decimal(end).value_or(0))};
    has_holder = has_holder || name.starts_with("held.");
    const bool is_better = queue == own_ ? best.size() == 0 || range.first < best.first : range.size() > best.size();
    if (range.size() > 0 && is_better) best = range;
  }
  if (best.size() == 0) return has_holder ? Found::holder : Found::nothing;

  // Towards the end a slot takes one at a time, so that all end together.
  const int share = std::clamp(best.size() / (4 * slots_each_), 1, batch_);
  const int middle = queue == own_ ? best.first + share : best.first + best.size() / 2;
  const Range taken = queue == own_ ? Range{best.first, middle} : Range{middle, best.end};
  const Range left = queue == own_ ? Range{middle, best.end} : Range{best.first, middle};
  const std::string path = range_path(root_, queue, best.first, best.end);
  if (!(left.size() == 0 ? sys::remove_file(path)
                         : sys::rename_file(path, range_path(root_, queue, left.first, left.end))))
    return Found::contention;
  held_ = taken;
  if (queue != own_ && publish({taken.first + 1, taken.end})) held_.end = taken.first + 1;
  batch_ = held_.size();
  taken_at_ = sys::steady_seconds();
  mark_holding(held_.size() > 1);
  return Found::work;
}

std::optional<Turn> TaskQueue::next(bool takes_back) {
  has_left_own_task_ = false;
  if (held_.size() > 0) return take_held();
  const double began = sys::steady_seconds();
  const double took = began - taken_at_;
  batch_ = took < hold_seconds_ / 2 ? 2 * batch_ : took < hold_seconds_ ? batch_ : std::max(1, batch_ / 2);

  constexpr int most_collisions = 200;
  int collisions = 0;
  for (bool may_get_more = true; may_get_more;) {
    may_get_more = false;
    for (const int queue : std::span(order_).subspan(std::exchange(looks_afar_, false) ? 1 : 0)) {
      Found found = take_from(queue, takes_back);
      for (; found == Found::contention && ++collisions < most_collisions; found = take_from(queue, takes_back))
        pause_at_random(std::min(0.001 * collisions, 0.1));
      if (found == Found::work) return take_held();
      mark_holding(false);
      may_get_more = may_get_more || found == Found::holder;
    }
    // A mark that lasts longer than this is a dead slot's.
    may_get_more = may_get_more && sys::steady_seconds() < began + 4 * hold_seconds_;
    if (!may_get_more) break;
    sys::wait_to_read({}, hold_seconds_ / 8);
    // Over NFS, queues that another node has closed meanwhile can still be reached by their old path.
    may_get_more = !is_closed();
  }
  return std::nullopt;
}

double TaskQueue::release_if_slow() {
  if (!is_marked_) return -1;
  const double left = taken_at_ + 2 * hold_seconds_ - sys::steady_seconds();
  if (left > 0) return left;
  release();
  return -1;
}

void TaskQueue::release() {
  if (publish(held_)) held_ = {};
  batch_ = 1;
  mark_holding(false);
}

void TaskQueue::count_failure(int most) const {
  const std::string directory = root_ + "/failures";
  for (int tries = 1; tries < 100 && !is_closed(); ++tries) {
    for (const auto& name : sys::list_directory(directory)) {
      const std::int64_t count = decimal(name).value_or(0) + 1;
      if (count >= most) return close_queues(round_directory_);
      if (sys::rename_file(fmt::format("{}/{}", directory, name), fmt::format("{}/{}", directory, count))) return;
    }
    pause_at_random(0.001 * tries);
  }
}

bool TaskQueue::is_closed() const { return !sys::exists_now(root_); }

}  // namespace launch
