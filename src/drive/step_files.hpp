#pragma once

#include <map>
#include <optional>

#include "record/status_file.hpp"
#include "usage/measures.hpp"
#include "usage/stacks.hpp"

/// Reading what a step's watchers have left, from any host that sees the files. `directory` is a job's or a task's.
namespace launch {

/// Has the measurements of all steps that have ended, in every attempt.
constexpr const char* usage_file = "usage";
/// In a step's report directory: the lines that came to the driver through pipes and streams.
constexpr const char* relayed_file = ".relayed";
/// There too: the hostfile of a start whose nodes the driver has picked.
constexpr const char* moved_hosts_file = ".hosts";

std::string reports_directory(const std::string& directory, const std::string& step_name);

struct StoredUse {
  int step = 0;    ///< The last one that it covers.
  int stages = 0;  ///< How many starts of the ranks it covers. 0 for release 0.1, which kept only the longest step.
  StepUse use;

  /// Adds a start of the ranks that came after these.
  void append(int next_step, const StepUse& next);
};

/// The first lines of the usage file.
std::string usage_header(int step, int stages);
/// What the usage file has. Throws for a later format.
StoredUse read_stored_usage(const std::string& directory);
/// The whole job's: the stored figures, with those of steps that were killed or are running. Throws likewise.
std::optional<StoredUse> read_usage(const std::string& directory, const StatusFile& file);

/// For a job that is over: `file` with the figures that its killed steps have left in their report directories.
StatusFile with_killed_steps(const std::string& directory, StatusFile file);

/// Asks the ranks of a running step for their stacks.
class StackRequest {
 public:
  StackRequest(const std::string& directory, const RunningStep& step);

  /// Whether every rank has answered or ended, or has had its time.
  bool is_done();
  std::string text() const;

 private:
  std::string path_;
  int ranks_;
  int number_ = 0;
  double deadline_;
  double next_look_ = 0;
  std::map<int, RankStack> stacks_;
  std::vector<bool> has_ended_;
};

}  // namespace launch
