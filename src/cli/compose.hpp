#pragma once

#include "launch/compose/script.hpp"
#include "layout.hpp"

namespace launch {

/// What composing a job needs to know of the files and software around it.
struct Surroundings {
  std::string working_directory;
  std::string installed_binary;
  std::string job_binary;
  std::string shell;
  bool as_root = false;
  Words program;  ///< With its interpreter.
  Mpi mpi;
  const Starter* starter = &fork_starter();
  bool starter_is_late = false;
  ValgrindFiles valgrind;
  std::optional<Submission> submission;
  int seconds = 0;  ///< The time limit; 0 for none.
};

/// The job for one run directory. Touches nothing, so a dry run and a real one get the same.
Job compose_job(const Target& target, const Layout& layout, const Surroundings& around,
                const std::string& run_directory, Words& notes);

}  // namespace launch
