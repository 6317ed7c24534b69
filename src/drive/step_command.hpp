#pragma once

#include "drive/broadcast.hpp"
#include "drive/start_choice.hpp"
#include "drive/step_processes.hpp"

namespace launch {

/// One start of a step.
struct StepStart {
  int number = 0;
  Blanks blanks;
  std::string directory;    ///< The job's or the task's.
  int group = 0;            ///< The job's seat.
  std::vector<Host> hosts;  ///< Where not empty, the driver has picked them...
  int ranks = 0;            ///< ...and they may be too few for all of the layout's ranks.
  bool overlaps = false;    ///< An earlier start may have left a part of itself on a bad node.
  InputStream input;        ///< Our own, as it was when the job began.
};

/// Makes the command for that start, from what only the running job knows: its hosts, its MPI and its variables.
/// `starters_part` gets the starter's part of it.
StepProcesses step_command(const Job& job, const StepStart& start, StartChoice& choice, BinaryBroadcast& broadcast,
                           StartCommand& starters_part);

}  // namespace launch
