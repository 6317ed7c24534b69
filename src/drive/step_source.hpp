#pragma once

#include <optional>
#include <variant>

#include "drive/nodes/node_pool.hpp"
#include "drive/step_processes.hpp"
#include "model/job.hpp"
#include "record/status_file.hpp"

namespace launch {

/// How one start of a step's ranks ended, or the whole step.
struct StepEnd {
  StepResult result;
  bool was_warned = false;    ///< The ranks got the signal that comes before the time limit, and may have work left.
  bool has_bad_node = false;  ///< One was set aside while they ran.
};

/// What a StepSource can know of its attempt.
struct StepContext {
  const Job& job;
  StepSignals& signals;
  NodePool& nodes;
  std::int64_t deadline = 0;  ///< Seconds since the epoch, without the time for which the job was suspended.

  std::int64_t deadline_now() const { return deadline + static_cast<std::int64_t>(signals.suspended_seconds()); }
};

/// A kind of work's part in the loop over a job's steps. The loop asks `next` until the retry policy ends the attempt.
/// By default it starts each of the job's steps once, in order.
class StepSource {
 public:
  /// Start the ranks of the job's step of this number.
  struct Start {
    int number = 0;
  };

  virtual ~StepSource() = default;

  /// Ranks to start; or the verdict on a step that needs no further start, with its number.
  virtual std::variant<Start, StepEnd> next();
  /// How the last Start ended.
  virtual void take(const StepEnd& end) { ended_ = end; }
  /// Called at least every `tick_seconds` while the ranks run.
  virtual void tick() {}
  /// Asked after each tick: whether to stop the ranks.
  virtual bool wants_end() const { return false; }
  virtual double tick_seconds() const { return sys::RunClock::tick_seconds; }

 private:
  int started_ = 0;
  std::optional<StepEnd> ended_;
};

}  // namespace launch
