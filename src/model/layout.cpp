#include "model/layout.hpp"

#include <fmt/core.h>

#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {

std::vector<Host> hosts_of_blocks(const std::vector<Host>& hosts, const std::vector<RankBlock>& blocks) {
  std::vector<Host> sequence;
  for (const auto& block : blocks) {
    if (block.first_node + block.nodes > size_of(hosts)) return {};
    for (int node = 0; node < block.nodes; ++node)
      sequence.emplace_back(hosts[block.first_node + node]).slots = block.ranks_per_node;
  }
  return sequence;
}

std::string blocks_text(const std::vector<RankBlock>& blocks) {
  Words items;
  for (const auto& block : blocks)
    items.push_back(fmt::format("{}:{}:{}", block.first_node, block.nodes, block.ranks_per_node));
  return join(items, ",");
}

std::vector<RankBlock> parse_blocks(std::string_view text) {
  std::vector<RankBlock> blocks;
  for (const auto& item : text.empty() ? Words{} : split(text, ',')) {
    Words fields = split(item, ':');
    fields.resize(3);
    blocks.push_back({parse_count(fields[0], 0, limits::hosts), parse_count(fields[1], 1, limits::hosts),
                      parse_count(fields[2], 1, limits::ranks_per_node)});
  }
  return blocks;
}

}  // namespace launch
