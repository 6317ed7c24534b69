#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/scheduler/scheduler.hpp"
#include "model/mpi.hpp"
#include "record/status_file.hpp"

/// The proof of a step's success: a report from each rank's watcher.
namespace launch {

/// The strongest signal from outside that reached a rank's watcher.
enum class Interference {
  none,
  notified,  ///< One that does not ask a program to stop, such as SIGUSR1.
  asked,     ///< SIGTERM, SIGINT or SIGHUP.
  forced     ///< One of those together with SIGCONT, which is how Slurm and mpirun end a step.
};

struct RankReport {
  int rank = 0;
  int size = 0;  ///< Of the step, as its starter says; 0 where it does not.
  int status = 0;
  std::string signal;  ///< The one that killed the program, if any.
  Interference interference = Interference::none;
  bool warned = false;         ///< It was sent the signal that comes before the time limit.
  bool out_of_memory = false;  ///< The kernel killed a process of its cgroup for memory.
  std::string host;
  MpiLibrary lone_mpi;  ///< The one that was starting a world of its own, if the watcher stopped the program for that.

  /// A rank that was stopped from outside is not the cause, whatever status it ends with.
  bool failed_by_itself() const { return status != 0 && interference < Interference::asked; }
};

/// One line, with its line end.
std::string report_line(const RankReport& report);
/// Nothing for a line that is damaged or cut short.
std::optional<RankReport> parse_report(std::string_view line);

/// Where no file can carry a report, it goes through the starter's standard error behind this mark. `reports` is the
/// step's report directory, whose name is random.
std::string report_mark(std::string_view reports);

/// Stands in a report that has a `lone_mpi`.
constexpr std::string_view lone_mpi_mark = " mpi:";

/// Travels as a report does, but never by file: rank 0 has ended, and reads the terminal no more.
constexpr std::string_view terminal_closed_line = "terminal closed\n";

/// The file in a step's report directory that its first rank to fail creates. The others are named by host.
constexpr const char* first_failure_file = ".first";

/// Counts the reports of one step, in one bit for each rank.
class Tally {
 public:
  /// With `size_may_differ`, the user's own words for the starter may have changed the number of ranks.
  Tally(int ranks, bool size_may_differ) : ranks_(ranks), size_may_differ_(size_may_differ) {}

  /// Takes whole lines. Of several failures, the one that is added first counts...
  void add(std::string_view lines);
  /// ...unless this names another.
  void set_first_failure(std::string_view line);

  bool is_complete() const { return reported_ >= expected(); }
  bool has_failure() const { return failure_.has_value(); }
  /// The first rank whose MPI did not join the others.
  const std::optional<RankReport>& lone_rank() const { return lone_rank_; }
  bool was_warned() const { return warned_; }
  Interference interference() const { return interference_; }
  /// Whether the scheduler may know better than the reports why the step ended.
  bool needs_verdict() const;

  const std::optional<RankReport>& failure() const { return failure_; }
  /// The first rank that failed after it was stopped from outside.
  const std::optional<RankReport>& stopped_failure() const { return stopped_failure_; }
  const std::optional<RankReport>& out_of_memory() const { return out_of_memory_; }
  /// A rank that has reported twice.
  std::optional<int> repeated() const { return repeated_; }
  int count_missing() const { return expected() - reported_; }
  /// As in "2,5-7".
  std::string missing_ranks() const;

 private:
  int expected() const { return size_may_differ_ && told_size_ > 0 ? told_size_ : ranks_; }

  int ranks_;
  bool size_may_differ_;
  int told_size_ = 0;
  int reported_ = 0;
  std::vector<bool> seen_;
  std::optional<int> repeated_;
  std::optional<RankReport> failure_;
  std::optional<RankReport> stopped_failure_;
  std::optional<RankReport> out_of_memory_;
  std::optional<RankReport> lone_rank_;
  Interference interference_ = Interference::none;
  bool warned_ = false;
};

}  // namespace launch
