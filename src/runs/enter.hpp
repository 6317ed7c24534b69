#pragma once

#include <string>
#include "base/command.hpp"

namespace launch {

constexpr const char* enter_word = "enter";

/// How `launch enter` knows the processes of a job.
struct JobMarks {
  std::string run_directory;  ///< Empty for a batch script, whose processes have only the scheduler's variables.
  std::string scheduler;
  std::string id;
  std::string task;
  std::string working_directory;
};

/// What it does once it has looked.
enum class Entry {
  print,  ///< Prints the job's variables, for another node.
  run,
  run_as_given  ///< It was given those. It runs the command with them, unless the job has a process here.
};

/// The words after `enter`.
Words enter_words(Entry entry, const JobMarks& marks, const Words& command);

/// `launch enter`, on a node. It takes the variables and the directory of one of the job's processes, and becomes the
/// command. So the set-up is done without running twice, which could undo the job's work, and no variable is stored.
int enter_job_here(const Words& words);

/// Starts the line of Entry::print, whose words are names and values in turn. A site's prologue may print before it.
constexpr const char* variables_mark = "launch-variables";

/// Set in the command's environment, so that one such shell is not taken for the job by the next.
constexpr const char* shell_variable = "LAUNCH_IN_SHELL";

}  // namespace launch
