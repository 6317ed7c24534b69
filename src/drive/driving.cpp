#include "drive/driving.hpp"

#include "drive/drive.hpp"

namespace launch {

std::unique_ptr<StepSource> Driving::steps(const StepContext& /*context*/) const {
  return std::make_unique<StepSource>();
}

AttachedEnd Driving::run_attached(const Job& job, const Record& /*record*/, sys::SignalQueue& signals,
                                  const RunObserver& observer) const {
  return {drive_job(job, "", signals, observer)};
}

}  // namespace launch
