#pragma once

#include "compose/compose.hpp"

namespace launch {

/// What is settled before a job is put together.
struct Preflight {
  std::optional<Submission> submission;
  int seconds = 0;                   ///< The time limit; 0 for none.
  Words program;                     ///< With its interpreter.
  std::vector<Words> part_programs;  ///< Likewise.
  std::string shell;
  Mpi mpi;
  const Starter* starter = &fork_starter();
  bool starter_is_late = false;  ///< The set-up or the ranks may show another MPI than the one that we expect.
  std::string driver_binary;
  std::string rank_binary;
  std::string binary_copy;  ///< Where one of those is to be a copy of ours.
  Words notes;
  Words warnings;
};

/// Refuses what is sure to fail, before anything starts.
Preflight preflight(const Target& target, const Layout& layout, const std::string& run_directory);

}  // namespace launch
