// The driver's part in a run with a snapshot.

#pragma once

#include "model/job.hpp"

namespace launch {

/// Before an attempt: returns the results of the runs that the job has waited for, and fills its own workspace if it
/// has one. Throws Error where the job would not find what it should.
/// `script` is as for fill_workspace.
void open_workspace(const Job& job, const std::string& script = "");

/// After the last attempt of the job, or of one `task` of its array: returns the results, once all tasks have ended.
/// What cannot be done from here is left for the next launch that asks about the run.
void close_workspace(const Job& job, const std::string& task);

/// Whether the job has made the file at that absolute path. With a snapshot, it may have done so in its workspace.
bool exists_for_job(const Job& job, const std::string& path);

}  // namespace launch
