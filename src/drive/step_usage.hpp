#pragma once

#include <map>

#include "drive/step_files.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"
#include "usage/measures.hpp"

namespace launch {

/// The driver's side of one step's measurements.
class StepUsage {
 public:
  /// Takes a line that came through a pipe or a stream. Says whether it is a measurement, which only we need.
  bool relay(std::string_view line);
  /// Puts those lines where `launch usage` and `launch stacks` can see them, if there are new ones.
  void show(const std::string& reports_directory);

  /// Once the step has ended: has what is added from now on stored in `directory`, with what earlier steps used.
  void store_in(const std::string& directory, int step);
  /// Takes whole lines.
  void add(std::string_view lines);
  /// Adds the relayed lines, and completes the file. Returns the status file's event for a step of so many ranks.
  std::string finish(int ranks);

 private:
  std::string path() const;
  void store(const StepUse& use);
  void join_with_earlier();

  std::map<std::string, std::string, std::less<>> latest_;  ///< By use_subject.
  std::string endings_;
  bool has_news_ = false;
  double next_showing_ = 0;
  std::string directory_;
  int step_ = 0;
  std::optional<StoredUse> earlier_;  ///< Read when the first lines come.
  sys::Descriptor file_;              ///< A job's first step goes straight to the file, and so takes no memory.
  StepUse held_;                      ///< A later one is kept here, to be joined with the earlier ones.
  double children_cpu_seconds_before_ = sys::children_cpu_seconds();
  std::map<int, double> cpu_seconds_;  ///< By rank.
  double peak_kib_ = 0;
};

}  // namespace launch
