#pragma once

#include <algorithm>

namespace launch {

/// The pauses in a job's output. Times are in seconds, on any one clock.
class Silence {
 public:
  explicit Silence(double now) : began_(now), heard_(now) {}

  void hear(double now) {
    if (now - heard_ > last_words_seconds) {
      earlier_pause_ = std::max(earlier_pause_, pause_);
      pause_ = now - heard_;
      pause_end_ = now;
    }
    heard_ = now;
  }

  double seconds(double now) const { return now - heard_; }

  /// For a job that is being stopped now: how long it was silent, if that was long for this job; else 0.
  double before_stop(double now) const {
    // The scheduler and the starter say that they are ending it, which is not the program's output.
    const bool has_just_spoken = pause_ > 0 && now - pause_end_ < last_words_seconds;
    const double silent = has_just_spoken ? pause_ : seconds(now);
    const double usual = has_just_spoken ? earlier_pause_ : std::max(earlier_pause_, pause_);
    return silent >= 30 && silent >= std::min(3600.0, (now - began_) / 4) && silent > 2 * usual ? silent : 0;
  }

 private:
  static constexpr double last_words_seconds = 10;

  double began_;
  double heard_;
  double pause_ = 0;  ///< The latest that was longer than last_words_seconds.
  double pause_end_ = 0;
  double earlier_pause_ = 0;
};

}  // namespace launch
