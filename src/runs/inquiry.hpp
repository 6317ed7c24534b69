#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drive/run_files.hpp"
#include "runs/index.hpp"

/// What has become of runs, from their files and their scheduler.
namespace launch {

/// The longest that a submission may take.
constexpr int submit_patience_seconds = 300;

/// Asks the scheduler where need be. An outcome that cannot change any more is stored.
RunView inquire(const RunIndex& index, const Record& known);
/// The same for many runs, with one question to each scheduler and none to its accounting.
std::vector<RunView> inquire_all(const RunIndex& index, std::vector<Record> records);

/// The job, with its cluster named if we are on another one that shares the home directory.
JobId job_from_here(const Record& record);

struct LostJob {
  std::string id;          ///< Empty if it was not found.
  bool is_absent = false;  ///< The scheduler answered, and did not list it.
};

/// Looks for a job whose id we never heard, by its run directory. A batch script's job does not always name that.
LostJob find_lost_job(const Record& record);

/// Cancels the run if it is still going, and only once it is known to be the same one. Returns its state before.
RunView cancel_run(const RunIndex& index, const Record& known);

}  // namespace launch
