#pragma once

#include <optional>
#include <string>
#include <vector>

/// How the slots of a round share its tasks, with no server and no lock.
///
/// Each node has a directory of empty files named "FIRST-END": positions in the round's todo file that nobody has
/// taken. A slot takes some by renaming such a file to what is left, which only one of several slots can do. A slot
/// whose own node has none left takes half of another node's.
///
/// A task that is to run again on another node is an empty file there too, which a slot takes by removing it.
///
/// Positions are lost if a slot dies, or if NFS reports a failure for a rename that it has done. They are never taken
/// twice. The driver finds the lost ones missing from the journals.
namespace launch {

/// `failures` is how many tasks of the run have failed so far.
void create_queues(const std::string& round_directory, int positions, int queues, int failures);
void remove_queues(const std::string& round_directory);

/// A task for any node but the one that it has failed on.
struct Handover {
  int task = 0;
  int tries = 0;
  std::string host;
  bool is_strict = false;  ///< Otherwise that node takes it back in the end.
};

/// One that is lost, as in closed queues, is left for the next round.
void hand_over(const std::string& round_directory, int queue, const Handover& handover);
/// No slot finds any more work, or waits for it.
void close_queues(const std::string& round_directory);
int queue_of_slot(int slot, int slots, int queues);

/// What a slot has taken.
struct Turn {
  int position = 0;
  int task = 0;  ///< Where not 0, it was handed over after `tries`, and has no position.
  int tries = 0;
};

class TaskQueue {
 public:
  /// For slot number `slot` of `slots`.
  TaskQueue(const std::string& round_directory, int slot, int slots, int queues, std::string_view host);

  /// Nothing once no work is to be found. With `takes_back`, it also takes what its own node has handed over.
  std::optional<Turn> next(bool takes_back = false);
  /// The next turn is looked for in other nodes' queues first, where the tasks are less like those so far.
  void look_afar() { looks_afar_ = true; }
  /// Whether the last `next` has passed over such a task.
  bool has_left_own_task() const { return has_left_own_task_; }
  /// Puts it in another node's queue. The round must have several.
  void hand_over(const Handover& handover) const;
  /// Gives back the positions that it holds.
  void release();

  /// While tasks are short, a slot takes several at once. If one turns out to be long, this gives the others back. It
  /// returns the seconds until it is to be called again; negative for never.
  double release_if_slow();

  /// Adds one to the failures of the whole run, and closes every queue if that makes `most`.
  void count_failure(int most) const;
  bool is_closed() const;

 private:
  struct Range {
    int first = 0;
    int end = 0;

    int size() const { return end - first; }
  };
  enum class Found { nothing, work, contention, holder };

  Found take_from(int queue, bool takes_back);
  bool take_handover(int queue, const std::string& name, bool takes_back);
  Turn take_held();
  bool publish(Range range) const;
  void mark_holding(bool holds);

  std::string round_directory_;
  std::string root_;
  std::string host_key_;
  int slot_, own_, slots_each_;
  std::vector<int> order_;  ///< The queues that this slot looks at, with its own first and last.
  double hold_seconds_;
  Range held_;
  std::optional<Turn> handed_;
  bool has_left_own_task_ = false;
  bool looks_afar_ = false;
  int batch_ = 1;
  double taken_at_ = 0;
  bool is_marked_ = false;
};

}  // namespace launch
