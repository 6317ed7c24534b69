#pragma once

#include "model/job.hpp"

namespace launch {

/// What the half of the driver that runs the steps is told by the half that keeps the records.
struct AttemptLink {
  int events_fd = -1;  ///< Takes lines for the status file.
  int attempt = 1;
  std::int64_t deadline = 0;  ///< Seconds since the epoch; 0 for none.
  std::string task;
  int group = 0;         ///< Its seat, where several run side by side.
  bool is_task = false;  ///< Of a farm. Not in `word`, since a task has no set-up of its own.

  /// As one word, to pass through job.sh.
  std::string word() const;
  static AttemptLink parse(const std::string& word);
};

/// Sent in place of an event, and not recorded: a rank has printed part of a line.
constexpr std::string_view sign_of_life = "\n";

/// Runs the job's steps in this process's environment, and returns the job's status.
int run_steps(const Job& job, const AttemptLink& link);

/// The same for the job file that suits this node. Also records which commit of `directory` they ran.
int run_recorded_steps(const Job& job, const AttemptLink& link, const std::string& directory);

/// Where a job, or one task of it, keeps its files.
std::string task_directory(const Job& job, const std::string& task);

}  // namespace launch
