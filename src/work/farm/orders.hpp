#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace launch {

/// So many failures in a row make a node, or one of its slots, a suspect.
constexpr int first_failure_limit = 5;

/// What the driver has decided about one node in one round. It appends them to HOST.orders, beside the node's journal.
/// An offset is one in that journal.
struct Orders {
  /// A failed task that a suspect is to run again, though it `must_stop`.
  struct Repeat {
    int local_slot = 0;
    int task = 0;
  };

  std::set<std::int64_t> void_tries;  ///< Failures that count for nothing.
  std::set<std::int64_t> upheld;      ///< Unless void, these fail their tasks, whatever a later try has given.
  std::optional<std::int64_t> fence;  ///< The node was given up as lost, and nothing from here on counts...
  std::vector<int> abandoned;         ///< ...while these tasks were running.
  bool must_stop = false;             ///< It starts no more tasks.
  int failure_limit = first_failure_limit;
  std::int64_t cleared_at = 0;  ///< The failures before this are no longer held against it.
  std::map<int, int> tests;     ///< By slot: how many tasks it may run although it is a suspect.
  /// Its slots start nothing but a test or the repeat, and that only when the others are idle. So a task that fails
  /// beside others, as for lack of memory, is not held against the node. A later `stop` or `clear` takes both back.
  bool is_held = false;
  std::optional<Repeat> repeat;
};

/// Skips what it cannot read.
Orders parse_orders(std::string_view text);
/// `journal` is the path of the node's files, without their endings.
std::string orders_path(const std::string& journal);

/// Each of these gives a whole line.
namespace order {

std::string void_try(std::int64_t offset);
std::string uphold(std::int64_t offset);
std::string fence(std::int64_t offset, const std::vector<int>& abandoned);
std::string stop();
std::string hold();
std::string clear(std::int64_t offset, int failure_limit);
std::string test(int slot);
std::string repeat(const Orders::Repeat& repeat);

}  // namespace order

}  // namespace launch
