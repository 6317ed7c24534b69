#pragma once

#include <map>
#include <optional>

#include "launch/record/status_file.hpp"
#include "launch/usage/measures.hpp"
#include "launch/usage/stacks.hpp"

/// Reading what a step's watchers have left, from any host that sees the files. `directory` is a job's or a task's.
namespace launch {

/// Has the measurements of the attempt's longest step that has ended.
constexpr const char* usage_file = "usage";
/// In a step's report directory: the lines that came to the driver through pipes and streams.
constexpr const char* relayed_file = ".relayed";

std::string reports_directory(const std::string& directory, const std::string& step_name);

struct StoredUse {
  int step = 0;
  StepUse use;
};

/// That of the running step, or of one that was killed; else the stored one. Throws for a later format.
std::optional<StoredUse> read_usage(const std::string& directory, const StatusFile& file);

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
