#pragma once

#include <map>

#include "runs/index.hpp"

/// What a run's own status file cannot tell: what the runs inside it used, and what its kind of work knows.
namespace launch {

/// What a job used beyond the processes that its own watchers see.
struct UnseenUse {
  int runs = 0;            ///< That its program started with `launch`, as steps of the job.
  double cpu_seconds = 0;  ///< NaN where some of that was not measured.
  std::int64_t peak_memory_kib = 0;
};

/// Runs that were started by the programs of other runs.
class InnerRuns {
 public:
  /// Ignores a run that is no step of another.
  void add(const Record& record);
  UnseenUse unseen_use(const Record& outer) const;
  /// For the closing line of a batch script: the first of its launch lines that failed. Empty for none.
  std::string failed_step_text(const Record& script) const;

 private:
  std::multimap<std::string, Record> by_outer_directory_;
  std::multimap<std::string, Record> failed_by_allocation_;
};

InnerRuns inner_runs_of(const RunIndex& index, const Record& outer);

/// Adds both to `view.outcome`, if it has one. The stored record stays as it is, so nothing is added twice.
void complete_outcome(RunView& view, const InnerRuns& inner);

}  // namespace launch
