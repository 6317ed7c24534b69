#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/tasks.hpp"
#include "record/judge.hpp"
#include "record/recipe.hpp"

namespace launch {

/// A process, named so that no later one can be taken for it.
struct ProcessId {
  std::string host;
  std::string boot;
  int pid = 0;
  std::int64_t start_ticks = 0;
};

/// What is kept of a run, in job.json and in the index. It holds none of the user's variables.
struct Record {
  std::string key;  ///< Its file's name in the index. Sorts by time.
  std::string directory;
  std::string working_directory;  ///< Empty in a record of the first release.
  std::string snapshot;           ///< Its directory; empty where the run has none.
  KeepFiles keep_files = KeepFiles::always;
  Words files;  ///< Those in its directory that not every run has, such as a copy of its input.
  std::int64_t created = 0;
  std::string work;  ///< The name of its kind.
  std::string name, platform, spec;
  Words program;
  std::string scheduler;        ///< Empty for a local run.
  bool batch = false;           ///< The scheduler holds it. Otherwise `owner` does.
  JobId job;                    ///< For a run that no scheduler numbers, the id is ours.
  std::string submitted_on;     ///< The cluster that a batch job was submitted from; empty where unknown.
  std::string allocation;       ///< The job that it is a step of.
  std::string outer_directory;  ///< That of the run whose program started this one, if any.
  ProcessId owner;
  Words step_values;  ///< One for each step: the sweep's value, or nothing.
  TaskArray array;
  int task_count = 0;  ///< Of --tasks and --grid.
  int attempts = 1;
  int minutes = 0;         ///< A batch job's time limit; 0 where unknown.
  std::int64_t cores = 0;  ///< Held, over all nodes; 0 where unknown.
  int min_poll_seconds = 0;
  std::optional<Outcome> outcome;  ///< Once final and known.
  std::vector<TaskGroup> task_groups;

  bool is_of_first_release() const { return working_directory.empty(); }
};

/// "job 4711", or "run local-88".
std::string run_name(const Record& record);
/// What to pass to a verb to mean this run.
std::string run_word(const Record& record);

std::string record_json(const Record& record);
/// Throws Error, naming `origin`, for a damaged record or one of a later format.
Record parse_record(std::string_view text, const std::string& origin);

/// What `status` knows of a run beyond its record. Each is empty where it is not known.
struct RunFacts {
  std::optional<Recipe> recipe;
  std::string command;
  std::optional<Revision> revision;
  std::string nodes;
  std::int64_t last_output = 0;  ///< Seconds since the epoch.
};

/// A run as `list` and `status` show it.
struct RunView {
  Record record;
  State state = State::pending;
  std::string reason;
  std::string expected_start;
  std::optional<Outcome> outcome;
  StatusFile status_file;
  std::vector<TaskGroup> task_groups;     ///< With the states pending and running too.
  std::optional<TaskCounts> task_counts;  ///< Of a farm that is being followed.
  bool scheduler_answered = true;
  std::string complaint;  ///< From a query that failed, where `reason` does not have it.
  bool is_outage = false;
  std::optional<State> scheduler_state;
  std::string host;  ///< Where the run was sent to another machine. All of this is then as last heard.

  const std::vector<BadNode>& bad_nodes() const { return outcome ? outcome->bad_nodes : status_file.bad_nodes; }
};

std::string status_json(const RunView& view, const RunFacts& facts);
/// These two are on one line each.
std::string task_json(const TaskRow& row);
std::string task_counts_json(const TaskCounts& counts);
std::string list_json(const std::vector<RunView>& views);

/// CPU time as a share of the cores that were held; nothing where a figure is missing.
std::optional<double> cpu_share(const Usage& usage, std::int64_t cores);

}  // namespace launch
