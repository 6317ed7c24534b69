#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "base/lines.hpp"

namespace launch {

/// A node that a run has set aside.
struct BadNode {
  std::string host;
  std::int64_t time = 0;  ///< Seconds since the epoch.
  bool is_blamed = true;  ///< Otherwise the evidence is too weak to hold it against the node.
  int wasted_tries = 0;   ///< Of a farm's tasks.
  std::string reason;     ///< Follows the host's name in a sentence: "lacks the program ./md".
  std::string cost;       ///< Besides the tries, as in "a spare"; empty for none.

  friend bool operator==(const BadNode&, const BadNode&) = default;
};

/// Adds `node`, in place of what `nodes` has on the same host.
void add_bad_node(std::vector<BadNode>& nodes, const BadNode& node);

/// "6 tries and a spare"; empty where it cost nothing.
std::string cost_text(const BadNode& node);
/// "node3 lacks the program ./md, which cost a spare".
std::string bad_node_text(const BadNode& node);

/// Adds its fields to a line...
LineWriter& add_fields(LineWriter& line, const BadNode& node);
/// ...and reads them. Nothing where they are damaged.
std::optional<BadNode> read_bad_node(LineReader& fields);

}  // namespace launch
