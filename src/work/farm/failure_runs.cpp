#include "work/farm/failure_runs.hpp"
#include <algorithm>
#include "base/text.hpp"

namespace launch {

void FailureRuns::add(const TaskEvent& event) {
  if (event.slot >= 0) heard_.insert(event.slot);
  if (event.kind == TaskEvent::started) running_[event.slot] = event.task;
  if (event.kind == TaskEvent::started) idle_.erase(event.slot);
  if (event.kind == TaskEvent::waits || event.leaves()) idle_.insert(event.slot);
  if (event.ends_try() || event.leaves()) running_.erase(event.slot);
  if (event.is_failure()) {
    by_slot_[event.slot].push_back(event);
    ++in_a_row_;
  } else if (event.is_success()) {
    by_slot_.erase(event.slot);
    last_success_ = event.offset;
    in_a_row_ = 0;
  }
}

void FailureRuns::forget_before(std::int64_t offset) {
  in_a_row_ = 0;
  for (auto& [slot, failures] : by_slot_) {
    std::erase_if(failures, [&](const TaskEvent& failure) { return failure.offset < offset; });
    for (const TaskEvent& failure : failures) in_a_row_ += failure.offset > last_success_ ? 1 : 0;
  }
}

int FailureRuns::in_a_row(int slot) const {
  const auto run = by_slot_.find(slot);
  return run == by_slot_.end() ? 0 : size_of(run->second);
}

bool FailureRuns::is_alone(int slot, int workers) const {
  return size_of(idle_) + (idle_.contains(slot) ? 0 : 1) >= workers;
}

double FailureRuns::patience_seconds(int limit, int workers, double failed_seconds) const {
  constexpr double most_seconds = 10;
  // A slot that has written nothing yet is about to start its first task.
  const int starting = std::max(0, workers - size_of(heard_));
  if (in_a_row_ == 0 || in_a_row_ + size_of(running_) + starting < limit) return 0;
  const bool has_worked = last_success_ >= 0;
  if (has_worked && 5 * in_a_row_ < 2 * limit) return 0;
  if (starting > 0) return most_seconds;
  // On a bad node the other tries fail about as soon as this one did.
  const double least_seconds = has_worked ? 1 : 3;
  return std::clamp(2 * failed_seconds, least_seconds, most_seconds);
}

std::vector<TaskEvent> FailureRuns::all() const {
  std::vector<TaskEvent> failures;
  for (const auto& [slot, run] : by_slot_) failures.insert(failures.end(), run.begin(), run.end());
  std::sort(failures.begin(), failures.end(),
            [](const TaskEvent& a, const TaskEvent& b) { return a.offset < b.offset; });
  return failures;
}

int FailureRuns::count() const {
  int failures = 0;
  for (const auto& [slot, run] : by_slot_) failures += size_of(run);
  return failures;
}

std::vector<TaskEvent> FailureRuns::long_run(int limit) const {
  if (in_a_row_ >= limit) {
    std::vector<TaskEvent> failures = all();
    failures.erase(failures.begin(), failures.end() - in_a_row_);
    return failures;
  }
  for (const auto& [slot, run] : by_slot_) {
    if (size_of(run) >= limit) return run;
  }
  return {};
}

}  // namespace launch
