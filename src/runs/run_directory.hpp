#pragma once

#include <string>

#include "model/job.hpp"
#include "record/record.hpp"

namespace launch {

/// OUTPUT/YYYY/MM/DD/HHMMSS for this moment. Creates nothing.
std::string proposed_run_directory(const std::string& output_directory);
/// Creates `proposed`, or where another run has that, a free one of `proposed`-2, -3 and so on.
std::string create_run_directory(const std::string& proposed);
/// The part of a run directory's path by which the scheduler's reports on its job can be known.
std::string token_of(const std::string& run_directory);

/// Writes job.sh, the job's other files, and the copy of the binary if that is missing.
void write_job(const Composition& composition);
/// Keeps the job's input in its directory, if it is to be. A pipe is read to its end.
void copy_input(const Composition& composition);
/// Takes back what `create_run_directory` and `write_job` made, for a job that never started.
void remove_job(const Composition& composition);

/// Whether its results could not be returned yet. Nothing of such a run is removed.
bool has_results_in_workspace(const Record& record);

/// Removes the files that launch wrote for a run, and the directories that are then empty. Returns their paths.
Words remove_run_files(const Record& record, bool only_lists);

/// Whether the run has this file of ours, and the program has not written another in its place.
bool has_own_file(const Record& record, const std::string& name);

/// Does that where --keep-files asks for it, and says whether it did.
bool tidy_up(const Record& record);
/// The same, unless the view has another status than the record, as where output was lost on its way to us.
bool tidy_up(const RunView& view);

}  // namespace launch
