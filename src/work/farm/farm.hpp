#pragma once

#include "model/grid.hpp"
#include "model/tasks.hpp"
#include "model/tokens.hpp"

/// A farm is a run of --tasks, --table or --grid: each rank of SPEC is a slot, and tasks run in the slots.
namespace launch {

/// In the run's directory.
namespace farm_file {
constexpr const char* directory = "farm";
constexpr const char* description = "farm/description";
constexpr const char* lines = "farm/lines";      ///< The task file or table, byte for byte.
constexpr const char* skipped = "farm/skipped";  ///< Of `rerun --failed`, as Ledger::skip reads it.
constexpr const char* world = "farm/steps";      ///< The job file for one task that is a world of its own.
constexpr const char* progress = "farm/progress";
}  // namespace farm_file

/// Tells the workers which round they are in, as Round::word has it.
constexpr const char* round_variable = "LAUNCH_ROUND";
/// Tells them when the job's time is up, in seconds since the epoch.
constexpr const char* deadline_variable = "LAUNCH_DEADLINE";

/// Where the ranks of a task are started.
enum class Worlds {
  none,        ///< A task is one process, and inherits the binding of its slot's worker.
  on_node,     ///< By the worker in the first of the task's slots.
  from_driver  ///< As a step of the scheduler's, by a worker beside the driver.
};

/// How the rows of --table are read.
struct Sheet {
  char separator = ',';
  std::int64_t rows_offset = 0;  ///< Where the header ends.
  Words columns;                 ///< One without a name gives no token. There are none without --table.
};

struct Farm {
  int lines = 0;  ///< Tasks in the task file, or rows in the table; 0 without either.
  Sheet sheet;
  std::vector<Axis> grid;
  bool is_shell = false;  ///< Each line is a command.
  int task_seconds = 0;
  int retries = 0;
  int stop_after = 0;
  std::string signal;  ///< That asks a task to save its work; empty for none.
  Words variables;     ///< Those whose values have tokens.
  Worlds worlds = Worlds::none;
  int ranks_per_task = 1;
  int ranks = 1;   ///< Of the step that starts the workers.
  int queues = 1;  ///< One for each node that has workers.

  bool has_table() const { return !sheet.columns.empty(); }
  /// The tasks that share one line.
  int grid_size() const;
  int count() const;
  /// `task` counts from 1. The last axis changes fastest.
  TaskValues values(int task, std::string_view line) const;
};

/// One start of the workers.
struct Round {
  int number = 0;
  int ranks = 1;  ///< These two are the farm's, less those of nodes that are left out.
  int queues = 1;
  int heartbeat_seconds = 1;

  std::string word() const;
  static Round parse(std::string_view word);
};

std::string farm_text(const Farm& farm);
/// Throws Error for a damaged file, or one of a later format.
Farm parse_farm(std::string_view text);

/// For people: the task's line, and then "NAME=VALUE" for each column and axis.
std::string task_label(const TaskValues& values);

std::string progress_line(const TaskCounts& counts);
std::optional<TaskCounts> parse_progress(std::string_view line);

}  // namespace launch
