#pragma once

#include <map>
#include <string>
#include <vector>

#include "launch/scheduler/scheduler.hpp"

namespace launch {

/// In a step's words: when the job's time is up, in seconds since the epoch.
constexpr std::string_view deadline_token = "%%DEADLINE%%";

/// One run of the program.
struct Step {
  Command command;
  std::string value;         ///< A sweep's.
  std::string directory;     ///< Its own, where a job has several steps.
  std::string failure_file;  ///< Where its first rank to fail says so.
  Words collector;           ///< Words before the command that gather its output.
};

/// For a job whose set-up may load another MPI than we can see now: the starter is picked after it.
struct LateStarter {
  Words question;  ///< Prints an MPI family, and its mpirun.
  std::map<std::string, Words> by_family;
  int replaced_words = 0;  ///< At the front of each step.
};

/// All that job.sh does.
struct JobScript {
  const Scheduler* scheduler = nullptr;  ///< Null where the script is not submitted.
  bool batch = false;                    ///< Nobody reads its output as it comes, so it goes to out.txt.
  bool array = false;
  std::string run_directory;
  std::string working_directory;
  Words unset;
  Words setup;
  Environment defaults;  ///< Set where neither the caller nor the set-up has.
  Environment exports;
  std::map<std::string, Words> computed_defaults;  ///< Likewise, to what a command prints.
  bool forwards_environment = false;               ///< For Open MPI over ssh, which otherwise drops it.
  std::string mpirun;
  LateStarter late_starter;
  std::string broadcast;  ///< A binary that the steps run, to be copied to each node's /tmp first.
  int seconds = 0;        ///< The time limit, where a step has to know.
  int attempts = 0;       ///< 0 for a job that is not to be requeued.
  bool keep_going = false;
  std::vector<Step> steps;
};

std::string script_text(const JobScript& job);

/// Everything that is needed to start a job, before any of it is done.
struct Job {
  JobScript script;
  std::map<std::string, std::string> files;  ///< Besides job.sh, by name in the run directory.
  std::string installed_binary;
  std::string job_binary;  ///< The `launch` that the job runs: the installed one, or a copy of it.
  Command submit;          ///< No words where nothing is submitted.
  std::string shell;       ///< Runs job.sh where nothing is submitted.
  TaskArray array;
  bool runs_here = false;  ///< Every rank is a descendant of ours.
  std::string name, request_text;
  int seconds = 0;
  Words notes, warnings;
};

/// Shell text that starts the job as `launch` would.
std::string pasteable_text(const Job& job);

}  // namespace launch
