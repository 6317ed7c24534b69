// A job that is to outlive its nodes outlives its first one too, under Slurm 22.05. It then holds the others until its
// time limit, with no driver to end it. So a guard runs on two of them, and any launch that asks about the job looks
// too.

#pragma once

#include "adapters/scheduler/scheduler.hpp"
#include "model/job.hpp"
#include "record/status_file.hpp"
#include "sys/children.hpp"

namespace launch {

/// The word after `launch drive DIRECTORY` that starts a guard.
constexpr const char* guard_word = "guard";

/// The driver's side: it starts the guards once the job has lasted a moment, and shows them that it is alive.
/// It does nothing for a job that ends with any of its nodes.
class OrphanGuards {
 public:
  explicit OrphanGuards(const Job& job);
  OrphanGuards(const OrphanGuards&) = delete;
  OrphanGuards& operator=(const OrphanGuards&) = delete;
  ~OrphanGuards();

  /// Call it at least every second.
  void tick();

 private:
  void start();

  const Job& job_;
  double next_beat_;
  sys::Channel beats_;
  sys::Children children_{sys::Children::Reach::children};
  int pid_ = 0;
};

/// A guard's side. `directory` is the job's or the task's.
int run_guard(const Job& job, const std::string& directory);

/// The same as `end_if_orphaned`, from a node of the job itself.
bool end_own_job_if_orphaned(const Job& job, const std::string& directory);

/// Whether the driver that last wrote `file` was on a node that its job has lost.
bool has_lost_driver(const StatusFile& file, const Words& nodes_left);

/// Ends the job, or requeues it if it has more `attempts`, where its driver's node is no longer one of its own.
/// Says whether that is so. `directory` has the status file.
bool end_if_orphaned(const Scheduler& scheduler, const JobId& job, const std::string& directory, int attempts);

}  // namespace launch
