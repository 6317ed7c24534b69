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
/// Positions are lost if a slot dies, or if NFS reports a failure for a rename that it has done. They are never taken
/// twice. The driver finds the lost ones missing from the journals.
namespace launch {

/// `failures` is how many tasks of the run have failed so far.
void create_queues(const std::string& round_directory, int positions, int queues, int failures);
void remove_queues(const std::string& round_directory);

class TaskQueue {
 public:
  /// For slot number `slot` of `slots`.
  TaskQueue(const std::string& round_directory, int slot, int slots, int queues);

  /// Nothing once no position is to be found.
  std::optional<int> next();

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

  Found take_from(int queue);
  bool publish(Range range) const;
  void mark_holding(bool holds);

  std::string root_;
  int slot_, own_, slots_each_;
  std::vector<int> order_;  ///< The queues that this slot looks at, with its own first and last.
  double hold_seconds_;
  Range held_;
  int batch_ = 1;
  double taken_at_ = 0;
  bool is_marked_ = false;
};

}  // namespace launch
