#pragma once

#include <string>

namespace launch {

/// What becomes of a result whose place in the project cannot be written.
enum class WhereUnwritable {
  leave,  ///< In the workspace. A compute node may be unable to write where a login node can.
  keep,   ///< In the run's directory.
};

/// Moves what a job wrote from its workspace to where it would be without a snapshot, and removes the workspace.
///
/// A result replaces only what the job could see: the frozen version of that file, or the data that it was shown. Any
/// other goes to kept_results_directory. It may be called again after a failure or a kill, and by several at once.
/// Throws Error where results are left in the workspace.
void return_results(const std::string& snapshot_directory, const std::string& run_directory,
                    WhereUnwritable unwritable);

}  // namespace launch
