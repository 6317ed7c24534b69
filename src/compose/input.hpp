#pragma once

#include "compose/compose.hpp"

namespace launch {

/// How input gets to rank 0.
struct InputRoute {
  std::optional<InputCopy> copy;
  std::string rank_file;  ///< Rank 0 opens this itself, and reads it from `offset`.
  std::int64_t offset = 0;
  std::int64_t size = 0;    ///< Of a file that is read in place.
  std::string driver_file;  ///< Replaces the driver's standard input.
  std::string terminal;     ///< As WatchSetup::terminal has it.
  bool through_starter = false;
  bool leaves_pipe_unread = false;
  bool mirrors_pipe = false;
  Words notes;
  Words warnings;
};

InputRoute route_input(const Target& target, const std::string& run_directory);

/// Whether a script that runs once may read a pipe that has had no data. It may if the pipe was not made for it, or if
/// it names a starter: those read their input whether or not it is needed.
bool may_read_idle_pipe(const Target& target);

}  // namespace launch
