#pragma once

#include "model/site.hpp"
#include "sys/files.hpp"
#include "work/farm/farm.hpp"
#include "work/farm/line_scanner.hpp"

/// The list of a run's tasks, from the user's file to the slot that runs one. It is never held in memory.
namespace launch {

/// The file that --tasks or --table names.
struct TaskFile {
  std::string path;      ///< Where this process can read it from its start.
  bool is_kept = false;  ///< It could be read only once, so `path` is a copy in our memory.
  int lines = 0;         ///< Those that are tasks.
  TaskValues samples;    ///< Between them they have every character of the file. Only where values may land in code.
  std::string head;      ///< The file's beginning.
  Sheet sheet;
  Words warnings;
};

/// Counts the tasks of a file, or with "-" of standard input. One that can be read only once is kept until we exit.
TaskFile look_at_task_file(const std::string& named);
/// The same for a table. The arguments after `named` are those of SheetCheck.
TaskFile look_at_table(const std::string& named, const std::string& command, const Words& others);

/// For each character in a task file, the first line that has it.
TaskValues find_sample_lines(const std::string& path);

/// Throws Error, with status 125, where the run's files are gone or damaged.
Farm read_farm(const std::string& run_directory);

/// Gets a task, its line or row, and the offset of that in the file.
using TakeTask = std::function<void(int task, std::string_view line, std::int64_t offset)>;

/// Calls `take` for each task in turn, from the run's copy of the file.
void each_task(const std::string& run_directory, const Farm& farm, const TakeTask& take);

/// The same from the file at `path`.
void each_task_in(const std::string& path, const Farm& farm, const TakeTask& take);

std::string round_directory(const std::string& run_directory, int round);
/// How many rounds have begun. They are numbered from 1.
int count_rounds(const std::string& run_directory);

/// A task that a round has to run. A round's file `todo` is an array of these, so a slot reads only its own.
struct Todo {
  std::int32_t task : 31 = 0;
  bool is_handed_over : 1 = false;  ///< So it is not run when its position comes.
  std::uint32_t line_bytes : 24 = 0;
  std::uint32_t tries : 8 = 0;
  std::int64_t line_offset = 0;
};

class Ledger;

/// Lists the tasks that are waiting in order, and returns their number.
int write_todo(const std::string& run_directory, int round, const Farm& farm, const Ledger& ledger,
               const std::function<bool(int)>& is_handed_over);

class TodoReader {
 public:
  TodoReader(const std::string& run_directory, int round);

  /// Also gives the task's line.
  Todo read(int position, std::string& line) const;
  /// The same for a task, by its number.
  Todo find(int task, std::string& line) const;

 private:
  std::string path_;
  sys::Descriptor todo_, lines_;
};

}  // namespace launch
