#pragma once

#include "sys/hardware/process_use.hpp"
#include "sys/process.hpp"
#include "usage/measures.hpp"
#include "usage/meter/allotment.hpp"

namespace launch {

/// Measures the processes of one rank. Times are in seconds since it started.
class Meter {
 public:
  Meter(int rank, Allotment allotment);

  void sample(const std::vector<ProcessUse>& family, double now);
  /// Takes in a process of the rank's that we have waited for.
  void count(const sys::Ending& ending);
  /// `family` is what the program has left behind.
  void finish(const std::vector<ProcessUse>& family, double now);

  RankUse use() const;
  /// The CPU time that walking page tables has cost us.
  double walk_seconds() const { return walk_seconds_; }

 private:
  void read_limits();
  void sample_cpu(const std::vector<ProcessUse>& family, double now);
  void sample_threads(const std::vector<ProcessUse>& family, double cpu_seconds, double now);
  void sample_memory(const std::vector<ProcessUse>& family, double now);
  void sample_numa(const std::vector<ProcessUse>& family, double resident_kib, double now);
  /// Does `walk` if the time that it would take is to be had.
  void walk_pages(double kib, double now, const std::function<void()>& walk);

  Allotment allotment_;
  RankUse use_;
  SeriesRecorder cpu_, wait_, memory_{SeriesRecorder::peak};
  double ended_cpu_seconds_ = 0;
  std::map<int, ThreadTimes> threads_;
  bool has_numa_ = false;
  double next_mpi_look_ = 0;
  double walk_seconds_ = 0;
  double charged_seconds_ = 0;
  double first_shared_kib_ = machine_shared_kib().value_or(0);
  double last_resident_kib_ = 0;
  /// At the last walk for shared pages: the sum over the processes, their number, and the sum with those counted once.
  double walked_resident_kib_ = 0;
  int walked_processes_ = 0;
  double distinct_kib_ = 0;
  double next_share_walk_ = 0;
  double numa_resident_kib_ = 0;
  double next_numa_walk_ = 0;
};

}  // namespace launch
