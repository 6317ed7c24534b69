#pragma once

#include <map>

#include "launch/sys/files.hpp"
#include "launch/usage/measures.hpp"

namespace launch {

/// The driver's side of one step's measurements.
class StepUsage {
 public:
  /// Takes a line that came through a pipe or a stream. Says whether it is a measurement, which only we need.
  bool relay(std::string_view line);
  /// Puts those lines where `launch usage` and `launch stacks` can see them, if there are new ones.
  void show(const std::string& reports_directory);

  /// Once the step has ended: has what is added from now on stored in `directory`.
  void store_in(const std::string& directory, int step);
  /// Takes whole lines.
  void add(std::string_view lines);
  /// Adds the relayed lines, and completes the file. Returns the status file's event for a step of so many ranks.
  std::string finish(int ranks);

 private:
  std::map<std::string, std::string, std::less<>> latest_;  ///< By use_subject.
  std::string endings_;
  bool has_news_ = false;
  double next_showing_ = 0;
  std::string path_;
  std::string header_;  ///< Until it is written.
  sys::Descriptor file_;
  std::map<int, double> cpu_seconds_;  ///< By rank.
  double peak_kib_ = 0;
};

}  // namespace launch
