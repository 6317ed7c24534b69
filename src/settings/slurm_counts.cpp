#include "settings/slurm_counts.hpp"
#include <fmt/core.h>
#include <algorithm>
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"
#include "model/job_request.hpp"

namespace launch {

namespace {

/// The last one of that name; 0 where there is none.
int count_named(const std::vector<SettingText>& counts, std::string_view name, int most) {
  int count = 0;
  for (const SettingText& flag : counts) {
    if (flag.name == name) count = from_origin(flag.origin, [&] { return parse_count(flag.values.back(), 1, most); });
  }
  return count;
}

int divided_rounding_up(int total, int parts) { return (total + parts - 1) / parts; }

std::string spec_for_total(int total, int nodes, int each, std::vector<SettingText>& settings) {
  if (nodes == 0) nodes = divided_rounding_up(total, each);
  if (each == 0) each = divided_rounding_up(total, nodes);
  each = std::min(each, total);
  const std::int64_t room = std::int64_t{nodes} * each;
  if (total > room || total <= room - each) {
    throw Error(
        fmt::format("-n {} does not fill {} of {} each", total, count_of(nodes, "node"), count_of(each, "rank")),
        "only the last node may have fewer ranks; give -n alone, or NODES:RANKS");
  }
  if (total < room) settings.push_back({"total-ranks", {std::to_string(total)}, "-n"});
  return fmt::format("{}:{}", nodes, each);
}

}  // namespace

const std::vector<Option>& count_options() {
  static const std::vector<Option> options = {{"nodes", "N", "NODES, in place of SPEC", 'N'},
                                              {"ntasks-per-node", "N", "RANKS, in place of SPEC"}};
  return options;
}

std::vector<SettingText> count_flags(const std::vector<SettingText>& flags) {
  std::vector<SettingText> counts = flags;
  std::erase_if(counts, [](const SettingText& flag) { return flag.name != "nodes" && flag.name != "ntasks-per-node"; });
  return counts;
}

std::string spec_with_counts(const std::string& spec, const std::vector<SettingText>& counts,
                             std::vector<SettingText>& settings) {
  if (counts.empty()) return spec;
  const int nodes = count_named(counts, "nodes", limits::hosts);
  const int each = count_named(counts, "ntasks-per-node", limits::ranks_per_node);
  if (spec.starts_with("-n ")) return spec_for_total(parse_spec(spec).count, nodes, each, settings);
  auto [nodes_text, ranks_text] = split_once(spec.empty() ? "1" : spec, ':');
  if (nodes > 0) nodes_text = std::to_string(nodes);
  if (each > 0) ranks_text = std::to_string(each);
  return ranks_text.empty() ? nodes_text : nodes_text + ":" + ranks_text;
}

}  // namespace launch
