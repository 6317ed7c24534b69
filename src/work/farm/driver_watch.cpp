#include "work/farm/driver_watch.hpp"
#include "drive/nodes/orphan_guard.hpp"
#include "model/job_file.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/shared_files.hpp"
#include "work/farm/farm.hpp"

namespace launch {

namespace {

/// The driver writes the file at least three times as often.
constexpr double driver_look_seconds = 20;

}  // namespace

DriverWatch::DriverWatch(std::string run_directory)
    : run_directory_(std::move(run_directory)), next_look_(sys::steady_seconds() + driver_look_seconds / 4) {}

void DriverWatch::poll(double now) {
  if (now < next_look_) return;
  next_look_ = now + driver_look_seconds;
  const std::string progress = run_directory_ + "/" + farm_file::progress;
  sys::forget_lookup(progress);
  const std::string stamp = sys::file_stamp(progress);
  if (std::exchange(stamp_, stamp) != stamp) return;
  const auto text = sys::try_read(run_directory_ + "/" + job_file_name);
  if (text) end_own_job_if_orphaned(parse_job_file(*text, run_directory_), run_directory_);
}

}  // namespace launch
