// Where a job with a snapshot runs. It has the job's own copy of each frozen file, so that no write reaches another
// run. Beside them it shows the live files that are data or results.

#pragma once

#include "model/job.hpp"
#include "snapshot/snapshot.hpp"

namespace launch {

/// Gives the workspace its working directory, and whatever these absolute live paths name. That is enough to compose
/// the job, and takes no room while the job is queued. Nothing may write to these files.
void preview_workspace(const Snapshot& snapshot, const FrozenFiles& files, const Words& paths);

/// Leaves only the working directory, since processes are in it.
void clear_preview(const Snapshot& snapshot);

/// Makes the workspace complete, unless that has been done. Of several processes, one does it and the others wait.
/// `script` is the path of a batch script that is running already. It is replaced by its frozen self, and the logs that
/// the scheduler has opened stay.
void fill_workspace(const std::string& snapshot_directory, const AwaitedRuns& awaited, const std::string& script = "");

}  // namespace launch
