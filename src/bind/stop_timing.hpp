#pragma once

#include <optional>

namespace launch {

/// Tells whether a signal to stop came together with a SIGCONT, which is how Slurm ends a step.
///
/// A signal does not say when it came, and on a busy node its reader may be away for seconds. So each one gets the span
/// in which it can have come, and two are together if their spans are near. Times are steady seconds.
class StopTiming {
 public:
  /// Call it just before reading the signals. Since the last call, the reader has waited `waited_seconds` for one.
  void look(double now, double waited_seconds = 0);
  void notice_continue(double now) { continued_ = {earliest_, now}; }
  void notice_stop(double now) { stopped_ = {earliest_, now}; }

  bool has_stop() const { return stopped_.has_value(); }
  /// Whether a SIGCONT came alone, and the last look was too early to rule out its stop.
  bool expects_stop() const;
  bool came_together() const;

 private:
  struct Span {
    double earliest, latest;
  };

  double looked_at_ = 0;
  double earliest_ = 0;  ///< When the signals of this look can first have come.
  std::optional<Span> continued_, stopped_;
};

}  // namespace launch
