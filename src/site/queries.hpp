#pragma once

#include "adapters/scheduler/scheduler.hpp"

/// Questions to a scheduler about its jobs. One that is refused, or whose answer cannot be read, is put more plainly.
namespace launch {

struct Answer {
  std::optional<JobReports> reports;  ///< Nothing where no form was answered.
  std::string complaint;              ///< What the first form that failed had to say.
  bool is_outage = false;
};

Answer ask_scheduler(const Scheduler& scheduler, const std::vector<JobId>& jobs);
Answer ask_accounting(const Scheduler& scheduler, const JobId& job);
/// Where the job or its tasks run, or ran. None where the scheduler cannot tell.
std::vector<JobPlace> ask_for_places(const Scheduler& scheduler, const JobId& job, bool may_have_ended);

/// Whether another job of the user than `own` is to run in or below `directory`. False where the scheduler cannot tell.
bool has_other_job_in(const Scheduler& scheduler, const JobId& own, const std::string& directory);

/// Runs one of the scheduler's commands, from inside a job as from outside.
Reply tell_scheduler(const Scheduler& scheduler, const Command& command);
/// "squeue: ..." with a failed command's own message, in one line.
std::string complaint_of(const Command& command, const Reply& reply);

/// munged hangs up on a client that stalls for some seconds, as on a busy login node. Slurm 22.05's commands then die
/// of SIGPIPE, and say nothing. With that ignored, they try again.
Command as_client(Command command);

}  // namespace launch
