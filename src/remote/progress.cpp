#include "remote/progress.hpp"
#include <fmt/core.h>
#include "base/units.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"

namespace launch {

TransferProgress::TransferProgress(std::string action, int files, std::int64_t bytes)
    : action_(std::move(action)), files_(files), bytes_(bytes) {}

TransferProgress::~TransferProgress() { log::clear_live_line(); }

void TransferProgress::add(std::int64_t bytes) {
  constexpr double interval_seconds = 0.2;
  done_bytes_ += bytes;
  if (sys::steady_seconds() < shown_at_ + interval_seconds) return;
  shown_at_ = sys::steady_seconds();
  if (!sys::is_terminal(2)) return;
  log::live_line(fmt::format("launch: {}: {}% of {}", action_, 100 * done_bytes_ / std::max<std::int64_t>(1, bytes_),
                             total_text()));
}

std::string TransferProgress::total_text() const {
  return fmt::format("{} ({})", count_of(files_, "file"), bytes_text(bytes_));
}

}  // namespace launch
