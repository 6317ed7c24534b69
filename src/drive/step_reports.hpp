#pragma once

#include <map>

#include "drive/step_processes.hpp"
#include "drive/step_usage.hpp"
#include "record/reports.hpp"

namespace launch {

/// The directory in which the nodes of one step leave their reports, a file for each node. It lasts as long as this.
class ReportDirectory {
 public:
  /// One that cannot be made is no error: the reports then come through the starter's streams.
  explicit ReportDirectory(std::string path);
  ReportDirectory(const ReportDirectory&) = delete;
  ReportDirectory& operator=(const ReportDirectory&) = delete;
  ~ReportDirectory();

  /// Adds the reports that are new since the last call.
  void read_into(Tally& tally, StepUsage& usage);
  /// The same, until one has failed or all are there, for up to `seconds`: a network file system shows files late.
  void await(Tally& tally, StepUsage& usage, double seconds, StepSignals& signals);

 private:
  std::string path_;
  std::map<std::string, std::size_t> bytes_read_;
};

}  // namespace launch
