#pragma once

#include <string_view>

/// Our files share their directories with the user's.
namespace launch {

/// Keeps ours out of git. A line "!/NAME" says that the program has since written NAME, which is then no longer ours.
constexpr const char* ignore_file = ".gitignore";
constexpr std::string_view ignore_file_header = "# Written by launch, for its own files.\n";

/// For the directory that has the copies of launch.
constexpr std::string_view binaries_ignore_patterns = "/.gitignore\n/launch-*\n/.launch-*\n";

/// With a number of NUMA domains after it, the job file for nodes that have so many. The driver counts them.
constexpr const char* job_file_for_domains = "steps.numa-";

/// The part of a pipe that had come when it was last looked at. Once the pipe has ended, input_copy_file has all of it.
constexpr const char* open_input_file = "input.open";

/// In a run's directory: the results of a job with a snapshot that could not take their place in the project.
constexpr const char* kept_results_directory = "kept-results";

}  // namespace launch
