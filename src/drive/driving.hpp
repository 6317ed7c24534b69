#pragma once

#include <memory>

#include "drive/observer.hpp"
#include "drive/step_source.hpp"

namespace launch {

/// How a run ended that no scheduler held for us.
struct AttachedEnd {
  Outcome outcome;
  std::vector<TaskGroup> task_groups;
};

/// A kind of work's part in the driver. By default it drives one job and starts each of its steps once.
class Driving {
 public:
  virtual ~Driving() = default;

  /// For one attempt.
  virtual std::unique_ptr<StepSource> steps(const StepContext& context) const;
  /// Runs all of a local run, or of a step of the allocation that we are in.
  virtual AttachedEnd run_attached(const Job& job, const Record& record, sys::SignalQueue& signals,
                                   const RunObserver& observer) const;
};

/// That of the job's kind, from the table of kinds.
const Driving& driving_of(const Job& job);

}  // namespace launch
