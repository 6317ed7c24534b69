#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include "drive/observer.hpp"
#include "record/record.hpp"

namespace launch {

/// The output of a job, or of one task of an array, as it grows.
class RunOutput {
 public:
  /// Gets a piece with its stream, 1 or 2.
  using Take = std::function<void(int, std::string_view)>;

  virtual ~RunOutput() = default;
  /// Passes on up to some megabytes, and says whether there was anything.
  virtual bool pump(const Take& take) = 0;
  /// Skips all but the last lines of what is there now. The streams may then no longer be told apart.
  virtual void keep_last(int lines) = 0;
  virtual bool exists() = 0;
  /// Whether the job is known to have written more than has come.
  virtual bool lacks(const StatusFile& /*account*/) const { return false; }
};

/// The out.txt in `directory`.
std::unique_ptr<RunOutput> drivers_log(const std::string& directory);

/// The most that --tail reads for so many lines. So its cost does not grow with a file that has no line ends.
std::int64_t most_tail_bytes(int lines);

/// Where the last `lines` of a file start, but not before `earliest`. It warns where most_tail_bytes cuts them short.
std::int64_t start_of_last_lines(int fd, int lines, std::int64_t earliest = 0);

/// The same, in text that is at hand.
std::string_view last_lines(std::string_view text, int lines);

/// What launch logs is to print.
struct LogChoice {
  std::optional<int> task;  ///< Without one, each task that has failed is meant.
  std::optional<int> last_lines;
};

/// Writes all of `output`, or its last lines, to standard output.
void print_output(RunOutput& output, std::optional<int> last_lines, Relay& relay);

/// As TaskHistory::print_logs, for tasks that each have an output of their own.
void print_separate_logs(const Record& record, const std::vector<TaskGroup>& groups, const LogChoice& choice,
                         Relay& relay);

/// Each task of `groups`, with its outcome.
std::map<int, const Outcome*> outcomes_by_task(const std::vector<TaskGroup>& groups);

}  // namespace launch
