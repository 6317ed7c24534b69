#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sys/process.hpp"

namespace launch::sys {

/// Why the leftovers of a program that had succeeded fail it.
struct LeftoverFault {
  int status = 0;
  std::string text;  ///< Goes on from "rank 0" or "task 1", and has a way out.
};

/// The processes that a program has left below us when it ended. They are about to be killed, so any work among them
/// must end well first. A daemon, which has a session of its own, never counts; nor does a lone `sleep`.
class Leftovers {
 public:
  enum class Scope {
    all,
    /// Only those that are busy, and a shell's background jobs that have just been started. An idle one that ran beside
    /// the program's own work is a helper, such as a monitor.
    work
  };
  /// Sleeps for up to that many seconds, and says whether to go on.
  using Pause = std::function<bool(double)>;

  /// Make it as soon as the program has been reaped, and before any other child is. `own` are ours.
  Leftovers(Scope scope, std::vector<int> own = {});

  /// In place of sys::reap.
  std::optional<Ending> reap(bool* none_left = nullptr);

  /// Waits for those with input still to read, as `exec > >(filter)` leaves one. Then, if the program `has_succeeded`,
  /// gives the work 10 seconds to end.
  std::optional<LeftoverFault> finish(const Pause& pause, bool has_succeeded);

 private:
  /// What has been seen of a child and the processes below it.
  struct Activity {
    double since = 0;
    std::int64_t first_ticks = 0;
    int looks = 0;
    int ready_looks = 0;
  };

  bool is_candidate(int pid, const Words& fields) const;
  bool counts_unwatched(const Words& fields) const;
  bool is_known_work(int pid, const Words& fields) const;
  void note_known_work();
  bool may_be_busy(int pid, const std::vector<int>& tree);
  std::optional<int> find_work();
  std::optional<LeftoverFault> await_work(const Pause& pause);

  Scope scope_;
  std::vector<int> ignored_;
  double ended_at_;  ///< In seconds since boot.
  bool has_noted_work_ = false;
  std::map<int, Activity> watched_;
  std::set<int> working_;
  std::optional<LeftoverFault> failure_;
};

}  // namespace launch::sys
