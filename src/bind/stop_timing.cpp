#include "bind/stop_timing.hpp"

#include <algorithm>

namespace launch {
namespace {

constexpr double together_seconds = 2;

}  // namespace

void StopTiming::look(double now, double waited_seconds) {
  earliest_ = looked_at_ + waited_seconds;
  looked_at_ = now;
}

bool StopTiming::expects_stop() const {
  return continued_ && !stopped_ && looked_at_ < continued_->latest + together_seconds;
}

bool StopTiming::came_together() const {
  if (!continued_ || !stopped_) return false;
  return std::max(continued_->earliest, stopped_->earliest) <
         std::min(continued_->latest, stopped_->latest) + together_seconds;
}

}  // namespace launch
