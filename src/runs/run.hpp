#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "drive/observer.hpp"
#include "model/job.hpp"
#include "runs/history.hpp"
#include "runs/index.hpp"
#include "runs/output.hpp"

namespace launch {

/// Submits the job and fills in its id. Returns the scheduler's words if it refused. Throws where it cannot be known
/// whether a job came of it. `meanwhile` is called once, while the scheduler's command runs or soon after.
std::optional<std::string> submit(const Composition& composition, const RunIndex& index, Record& record,
                                  const RunObserver& observer, std::function<void()> meanwhile = {});

struct Followed {
  RunView view;         ///< Without an outcome where we stopped following first.
  int signal = 0;       ///< What made us stop, if a signal did.
  bool by_key = false;  ///< The signal came from the terminal, as by Ctrl-C.
};

/// Shows a run's output as it comes, until its outcome is known. Files that are late get `file_wait_seconds`.
Followed follow(const RunIndex& index, const Record& record, int file_wait_seconds, sys::SignalQueue& signals,
                const RunObserver& observer);

/// Prints the output so far: for an array, each task's in turn.
void print_logs(const Record& record, std::optional<int> last_lines);
/// As TaskHistory::print_logs. Throws Error where the output cannot be written.
void print_task_logs(const TaskHistory& tasks, const RunView& view, const LogChoice& choice);

/// When to ask the scheduler next. Times are in seconds on any clock.
class PollSchedule {
 public:
  /// With `has_signs`, files tell when the job is ending, so the pauses can grow faster and further.
  explicit PollSchedule(int min_seconds, bool has_signs = true) : min_seconds_(min_seconds), has_signs_(has_signs) {}

  bool is_due(double now) const { return now >= next(); }
  double next() const { return last_ ? *last_ + std::max(interval_, min_seconds_) : 0; }
  void asked(double now);
  /// There is a sign that the job is ending.
  void hurry() { interval_ = 0.1; }

 private:
  double min_seconds_;
  bool has_signs_;
  double interval_ = 0.6;
  std::optional<double> last_;
};

}  // namespace launch
