#pragma once

#include <optional>

#include "drive/observer.hpp"
#include "model/job.hpp"

/// The loop over several jobs that one process drives, such as the tasks of a local array, or trials.
namespace launch {

struct JobTurn {
  const Job* job = nullptr;  ///< It must last until its end has been taken.
  std::string task;          ///< Of an array; else empty.
  /// These two are for jobs that run in turn.
  bool shows_output = true;  ///< Otherwise it only goes to the job's log.
  double most_seconds = 0;   ///< After which the job is ended; 0 for no limit.
};

struct JobEnd {
  Outcome outcome;
  bool ran_out = false;  ///< It was ended after its `most_seconds`.
};

/// A kind of work's part in that loop.
class JobSource {
 public:
  virtual ~JobSource() = default;
  /// Nothing where no more jobs are to start.
  virtual std::optional<JobTurn> next() = 0;
  virtual void take(const JobTurn& turn, const JobEnd& end) = 0;
};

/// Runs the source's jobs, `seats` at a time. Each reads all of our standard input, if that is a file.
/// If a cancel has kept it from asking for more jobs, it returns the outcome for those.
std::optional<Outcome> drive_jobs(JobSource& source, int seats, sys::SignalQueue& signals, const RunObserver& observer);

}  // namespace launch
