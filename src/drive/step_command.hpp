#pragma once

#include "drive/broadcast.hpp"
#include "drive/start_choice.hpp"
#include "drive/step_processes.hpp"

namespace launch {

/// One start of a step.
struct StepStart {
  int number = 0;
  Blanks blanks;
  std::string directory;  ///< The job's or the task's.
  int group = 0;          ///< The job's seat.
  InputStream input;      ///< Our own, as it was when the job began.
};

/// Makes the command for that start, from what only the running job knows: its hosts, its MPI and its variables.
StepProcesses step_command(const Job& job, const StepStart& start, StartChoice& choice, BinaryBroadcast& broadcast);

}  // namespace launch
