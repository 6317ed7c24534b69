#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/input_stream.hpp"
#include "base/task_range.hpp"
#include "model/job_request.hpp"
#include "model/layout.hpp"
#include "model/mpi.hpp"
#include "model/node_policy.hpp"
#include "model/rank_setup.hpp"
#include "model/run_shape.hpp"
#include "model/site.hpp"
#include "model/variables.hpp"

namespace launch {

/// A part of a word that only the running job knows. Each starts with a NUL, so no user's text can be taken for one.
namespace blank {
constexpr std::string_view task{"\0{task}", 7};
constexpr std::string_view step{"\0{step}", 7};  ///< A random name for one start of a step.
constexpr std::string_view deadline{"\0{deadline}", 11};
constexpr std::string_view node{"\0{node}", 7};  ///< These two are the first of a group, by its Seating.
constexpr std::string_view slot{"\0{slot}", 7};
}  // namespace blank

/// What goes in the blanks. None needs quoting.
struct Blanks {
  std::string task, step, deadline;
  std::string node = "0", slot = "0";

  std::string fill(std::string_view text) const;
  Words fill(Words words) const;
};

/// In StartCommand::repeated, stands for the ranks that a program has on each node.
constexpr std::string_view ranks_per_node_token = "%%RANKS_PER_NODE%%";

/// One way to start the ranks of a layout.
struct StartCommand {
  std::string starter;
  MpiFamily mpi = MpiFamily::none;
  Words words;             ///< The starter's. None where the driver starts the ranks, or the program does.
  Words wrapper;           ///< `launch bind --launcher NAME`. None where the program's words have the watcher in them.
  std::string hostfile;    ///< Where not empty, the driver lists the job's hosts in this file...
  int ranks_per_node = 0;  ///< ...with this many slots each.
  std::string blocks;      ///< Or as these say, in the form of blocks_text.
  Words repeated;  ///< Where it numbers several programs itself: its options that each needs again. They end with -n.
  bool forwards_environment = false;  ///< The starter must be told of each variable that the ranks are to get.

  friend bool operator==(const StartCommand&, const StartCommand&) = default;
};

/// A Layout, as the driver needs it.
struct StepLayout {
  int ranks = 1;
  bool here = false;             ///< Every rank is a descendant of the driver.
  bool has_ranks = true;         ///< False for one program that is neither a rank nor bound.
  bool size_may_differ = false;  ///< The user gave words of their own to the starter.
  Words flags;                   ///< The wrapper's, without the closing "--".
  /// One for each MPI that the program may turn out to have. We expect the first.
  std::vector<StartCommand> starts;

  friend bool operator==(const StepLayout&, const StepLayout&) = default;
};

struct Program {
  int ranks = 0;  ///< How many run it, counted on from those of the programs before. The last program has the rest.
  Words argv;

  friend bool operator==(const Program&, const Program&) = default;
};

/// One call of a starter.
struct Step {
  int layout = 0;  ///< Its place among the job's.
  std::vector<Program> programs;
  std::string value;  ///< A sweep's.
  Environment env;

  friend bool operator==(const Step&, const Step&) = default;
};

enum class JobMode { local, step, batch, interactive };

const Words& names_of(JobMode);

/// The runs that a job waits for, as far as snapshots care.
struct AwaitedRuns {
  bool has_any = false;
  Words snapshots;  ///< The directories of those that have one.
};

/// All that the driver is told.
struct Job {
  std::string run_directory;
  std::string working_directory;
  std::string work = plain_work;  ///< The name of its kind.
  JobMode mode = JobMode::local;
  std::string scheduler;         ///< That holds the job, or the allocation that it is a step of.
  std::optional<MpiFamily> mpi;  ///< As the user named it.
  bool array = false;
  bool rereads_code = false;  ///< It starts the program several times, so a later edit may take effect.
  bool labels_tasks = false;
  Seating seating;        ///< Of an array's tasks, or of the copies of this job that a farm's workers run.
  std::string task_list;  ///< Where not empty, the scheduler numbers the tasks by their places in this, from 0.
  Words needs;            ///< The directories of runs that must have succeeded.
  AwaitedRuns awaited;
  bool restores_environment = false;  ///< From environment_file.
  std::string shell;                  ///< Runs job.sh, where there is a set-up; else empty.
  int seconds = 0;                    ///< The time limit, where the driver has to know it.
  int idle_seconds = 0;               ///< It is ended once it has printed nothing for so long; 0 for never.
  Retry retry;                        ///< Without the name of its signal, which the watchers have in their flags.
  bool keep_going = false;
  NamedLogs logs;      ///< With absolute paths.
  std::string name;    ///< For their %x.
  std::string log_id;  ///< For their %j, where a child of the process that holds the run drives it. It is never stored.
  bool label = false;  ///< The driver puts the rank before each line, or the starter does.
  bool terminal = false;  ///< Rank 0 has a terminal of its own, which gets every key.
  int file_wait_seconds = 35;
  std::string broadcast;    ///< The wrapper's binary, if it is to be copied to each node's /tmp first.
  std::string node_binary;  ///< The wrapper's binary, if the user chose it.
  NodePolicy nodes;
  JobVariables variables;
  std::vector<StepLayout> layouts;
  std::vector<Step> steps;

  bool is_submitted() const { return mode == JobMode::batch || mode == JobMode::interactive; }
};

/// The words that start a step, with their blanks. A starter that takes only `most_words` gets several in one.
Words step_words(const StepLayout& layout, const StartCommand& start, const Step& step, int most_words = 0);

/// The hosts that the user named, for a driver that picks some of them.
constexpr const char* named_hosts_file = "hosts.named";

constexpr const char* input_copy_file = "input";

/// Has the caller's variables as `env -0` prints them.
constexpr const char* environment_file = "environment";

/// Input that is kept in the run's directory before the job is submitted.
struct InputCopy {
  std::string named;  ///< By --input; empty for our standard input.
  InputStream stream;
};

/// A file that is kept in the run's directory as it is.
struct FileCopy {
  std::string name;  ///< There.
  std::string source;
  bool is_our_input = false;  ///< `source` holds what our standard input had, and is gone when we exit.
};

/// How a request gives way to a site that has refused it.
struct Concessions {
  Extras left_out;
  bool gpus_as_gres = false;
  int withheld_cpus = 0;                ///< Of each node's, those that no job gets.
  std::int64_t memory_per_cpu_mib = 0;  ///< Where not 0, the most that the partition allows.
  Words avoided;                        ///< Of the nodes that failed us lately, those that the job can do without.

  bool changes_request() const {
    return !left_out.empty() || gpus_as_gres || withheld_cpus > 0 || memory_per_cpu_mib > 0 || !avoided.empty();
  }
};

/// Everything that is needed to start a job, before any of it is done.
struct Composition {
  Job job;
  std::string script;  ///< job.sh; empty where the user's own script is submitted.
  /// What the scheduler's reports on the job have in their paths, where that is not its run directory.
  std::optional<std::string> token;
  bool is_self_contained = false;            ///< Neither `submit` nor the job needs a file of the run's directory.
  std::map<std::string, std::string> files;  ///< Besides job.sh, by name in the run directory.
  std::vector<FileCopy> copies;
  Words ignore_patterns;  ///< For git: the files that the work writes there later.
  std::string shell;      ///< Runs it where nothing is submitted.
  std::string own_binary;
  std::string binary_copy;  ///< Where the job expects a copy of it; empty if nowhere.
  Environment environment;  ///< For environment_file.
  std::optional<InputCopy> input_copy;
  bool leaves_pipe_unread = false;  ///< Our standard input is one, and the job will not get it.
  bool mirrors_pipe = false;        ///< The job gets what comes into our pipe, which keeps it for a loop around us.
  std::string input_file;           ///< Replaces the standard input of a job that is not submitted.
  Command submit;                   ///< No words where nothing is submitted.
  Command trial;              ///< Asks whether the scheduler would take the job. No words where it cannot be asked.
  Extras extras;              ///< Those that `submit` holds.
  Words avoided;              ///< As in Concessions.
  bool may_use_gres = false;  ///< It asks for GPUs in a form that has a plainer one.
  std::string counted_partitions;  ///< Where the scheduler's own counts have sized the request, those of its nodes.
  std::string other_cluster;       ///< That the job is sent to, if it is not the one that we are on.
  TaskArray array;
  int task_count = 0;  ///< Of work that runs its tasks inside the job.
  RunShape shape;
  WatchSetup alarms;  ///< The part of its watchers' setup that is about the time limit.

  std::string name;
  int minutes = 0;              ///< What the scheduler is asked for.
  std::string cluster;          ///< The one that we are on; empty where unknown.
  std::string request_text;     ///< What is asked of the scheduler, in a line.
  std::int64_t cores = 0;       ///< Held, over all nodes; 0 where unknown.
  bool waits_its_turn = false;  ///< As a step, it waits for others that hold its cores.
  Words notes;
  Words warnings;
};

}  // namespace launch
