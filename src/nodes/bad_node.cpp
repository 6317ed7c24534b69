#include "nodes/bad_node.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <climits>

namespace launch {

namespace {

/// Any text as one word, even an empty one.
std::string as_word(std::string_view text) { return "=" + escape_spaces(join(split_on_space(text), " ")); }

std::optional<std::string> from_word(std::string_view word) {
  if (!word.starts_with('=')) return std::nullopt;
  return unescape_spaces(word.substr(1));
}

}  // namespace

void add_bad_node(std::vector<BadNode>& nodes, const BadNode& node) {
  const auto same = std::find_if(nodes.begin(), nodes.end(), [&](const BadNode& old) { return old.host == node.host; });
  if (same == nodes.end()) {
    nodes.push_back(node);
  } else {
    *same = node;
  }
}

std::string cost_text(const BadNode& node) {
  Words parts;
  if (node.wasted_tries > 0)
    parts.push_back(fmt::format("{} {}", node.wasted_tries, node.wasted_tries == 1 ? "try" : "tries"));
  if (!node.cost.empty()) parts.push_back(node.cost);
  return join(parts, " and ");
}

std::string bad_node_text(const BadNode& node) {
  const std::string cost = cost_text(node);
  return fmt::format("{} {}{}{}", node.host, node.reason, cost.empty() ? "" : ", which cost " + cost,
                     node.is_blamed ? "" : " (it is not blamed, so later jobs may get it)");
}

LineWriter& add_fields(LineWriter& line, const BadNode& node) {
  line.name(node.host).number(node.time).flag(node.is_blamed).number(node.wasted_tries);
  return line.word(as_word(node.reason)).word(as_word(node.cost));
}

std::optional<BadNode> read_bad_node(LineReader& fields) {
  const std::string host = fields.text();
  const auto time = fields.number();
  const auto is_blamed = fields.number_up_to(1);
  const auto wasted_tries = fields.number_up_to(INT_MAX);
  const auto reason = from_word(fields.word());
  const auto cost = from_word(fields.word());
  if (!time || !is_blamed || !wasted_tries || !reason || !cost) return std::nullopt;
  return BadNode{host, *time, *is_blamed == 1, *wasted_tries, *reason, *cost};
}

}  // namespace launch
