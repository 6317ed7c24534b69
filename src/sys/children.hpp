#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sys/process.hpp"

namespace launch::sys {

/// How long a user's program is waited for after SIGKILL. Freeing much memory, or a GPU's, takes many seconds, and
/// whatever runs next needs it.
constexpr double program_patience_seconds = 60;

/// Owns child processes: starts, signals and reaps them, and ends them within a stated time.
///
/// Ending goes: a signal, a grace time, SIGKILL, and then `patience_seconds` more. A process that is still there by
/// then is given up, since one that is stuck in a driver never dies. It is reported as killed, so never as a success.
///
/// The owner keeps its own loop. It sleeps for no more than `longest_wait`, and then calls `reap`, which also takes the
/// steps that have fallen due. Until `end` or `kill` is called, this class adds no system call of its own.
class Children {
 public:
  /// Which processes get a signal.
  enum class Reach {
    children,    ///< Those that were started here.
    trees,       ///< Those, and every process below them.
    descendants  ///< Every process below this one. Call adopt_orphans before starting them.
  };

  explicit Children(Reach reach, double patience_seconds = kill_patience_seconds)
      : reach_(reach), patience_seconds_(patience_seconds) {}

  // Starting. Each returns the child's id.

  /// Runs `body` in a new process, which exits with what that returns. An exception is printed, and fails the child.
  int fork(const std::function<int()>& body);
  /// As sys::spawn.
  int spawn(const Command& command, const Streams& streams = {});
  /// As sys::spawn_tied.
  int spawn_tied(const Words& argv, const Streams& streams = {});
  /// Takes over a child that was started in another way.
  int add(int pid);

  // Signalling and ending.

  void signal(int number) const;
  /// Signals that child alone. Does nothing once it has been reaped, when its id may be another process's.
  void signal_child(int pid, int number) const;
  /// Sends the signal, unless it is 0, and SIGKILL after `grace_seconds`. A later call cannot put that off.
  /// Start no child afterwards.
  void end(int number, double grace_seconds);
  /// Ends them with no grace time.
  void kill();
  bool is_ending() const { return kill_at_.has_value(); }

  // Reaping.

  /// Any child of this process that has ended, whoever started it, or one of ours that is given up. Does not wait.
  std::optional<Ending> reap();
  /// As `reap`, but passes over the children that were not started here. They are reaped all the same.
  std::optional<Ending> reap_own();
  /// As `reap`, for our child `pid` alone, which leaves the other children of this process to their owners.
  std::optional<Ending> reap(int pid);
  /// Waits for our child `pid`. Call `end` or `kill` first, which sets the bound.
  Ending await(int pid);

  /// How long the owner may sleep, if it would like `seconds`. Negative is for ever.
  double longest_wait(double seconds) const;
  /// Those that were started here and have yet to be reaped.
  const std::vector<int>& running() const { return running_; }
  bool any_running() const { return !running_.empty(); }
  /// Whether, at the last `reap()`, this process had a child that is worth waiting for. Adopted orphans count.
  bool any_left() const { return any_left_; }

 private:
  bool is_past_patience() const;
  void kill_if_due();
  Ending give_up(int pid);
  Ending lose(int pid);

  Reach reach_;
  double patience_seconds_;
  std::vector<int> running_;
  std::optional<double> kill_at_;     ///< When SIGKILL is to be sent next.
  std::optional<double> give_up_at_;  ///< Set by the first SIGKILL.
  bool any_left_ = true;
};

}  // namespace launch::sys
