#pragma once

#include "sys/hardware/gpu_use.hpp"
#include "usage/measures.hpp"
#include "usage/meter/allotment.hpp"
#include "usage/meter/helper.hpp"

namespace launch {

/// Measures the GPUs of a step's ranks on this node. Times are in seconds since our rank started.
class GpuMeter {
 public:
  /// Adds the id of any process that it starts to `helpers`.
  GpuMeter(int rank, const Allotment& allotment, std::vector<int>& helpers);

  /// `poll` has work once this can be read.
  int fd() const { return query_ ? query_->fd() : -1; }
  /// Returns the seconds until it is to be called again.
  double poll(double now);
  void notice(const sys::Ending& ending);

  std::vector<GpuUse> uses() const;

 private:
  struct Card {
    GpuUse use;
    SeriesRecorder busy{SeriesRecorder::mean}, memory{SeriesRecorder::peak};
    double joules = 0;
    double powered_seconds = 0;

    void add(const GpuReading& reading, double now);
  };

  void read_query(double now);

  GpuVendor vendor_;
  std::vector<Gpu> gpus_;
  std::vector<Card> cards_;
  std::optional<Helper> query_;
  std::string unread_;
  IntelGpuReader intel_;
  double last_reading_ = 0;
  double next_reading_ = 0;
  double next_search_ = 0;
};

}  // namespace launch
