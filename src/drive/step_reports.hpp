#pragma once

#include <map>

#include <functional>
#include "drive/step_processes.hpp"
#include "drive/step_usage.hpp"
#include "record/reports.hpp"

namespace launch {

/// The directory in which the nodes of one step leave their reports, a file for each node. It lasts as long as this.
class ReportDirectory {
 public:
  using TakeLine = std::function<void(std::string_view)>;

  /// One that cannot be made is no error: the reports then come through the starter's streams.
  /// `take` sees each line that is read into a Tally.
  ReportDirectory(std::string path, TakeLine take);
  ReportDirectory(const ReportDirectory&) = delete;
  ReportDirectory& operator=(const ReportDirectory&) = delete;
  ~ReportDirectory();

  /// While the ranks run: passes on the lines of those nodes' files that are `wanted`, by their names.
  void peek(const std::function<bool(const std::string&)>& wanted, const TakeLine& take) const;
  /// The report of the first rank to fail, if one has.
  std::optional<RankReport> first_failure() const;

  /// Adds the reports that are new since the last call.
  void read_into(Tally& tally, StepUsage& usage);
  /// The same, until one has failed or all are there, for up to `seconds`: a network file system shows files late.
  void await(Tally& tally, StepUsage& usage, double seconds, StepSignals& signals);

 private:
  std::string path_;
  TakeLine take_;
  std::map<std::string, std::size_t> bytes_read_;
};

}  // namespace launch
