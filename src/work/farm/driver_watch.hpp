#pragma once

#include <string>

namespace launch {

/// Notices that the driver no longer writes its progress file. If that is since its node is lost, it ends the job;
/// drive/nodes/orphan_guard.hpp says why that falls to us.
class DriverWatch {
 public:
  explicit DriverWatch(std::string run_directory);
  /// Call it now and then.
  void poll(double now);

 private:
  std::string run_directory_;
  double next_look_;
  std::string stamp_;
};

}  // namespace launch
