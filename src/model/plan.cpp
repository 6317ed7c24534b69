#include "model/plan.hpp"

#include <fmt/core.h>

#include "base/limits.hpp"
#include "base/units.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

template <typename Group>
void drop_if_blank(std::vector<Group>& column) {
  if (std::all_of(column.begin(), column.end(), [](const Group& group) { return group.empty(); })) column.clear();
}

Words groups_of(std::string_view text) {
  Words groups = split(text, '/');
  if (size_of(groups) > limits::ranks_per_node) {
    throw Error(fmt::format("the table has more than {} groups", limits::ranks_per_node), "give one per local rank");
  }
  for (int i = 0; i < size_of(groups); ++i) {
    if (trim(groups[i]).empty()) {
      throw Error(fmt::format("group {} of {} is empty", i + 1, in_quotes(text)),
                  "give one group per local rank, joined by single slashes");
    }
  }
  return groups;
}

}  // namespace

std::string claim_text(const Claim& claim) {
  return fmt::format("{}:{}:{}:{}", claim.ranks, claim.cores_per_rank, claim.divisor,
                     claim.gpus_per_rank ? std::to_string(*claim.gpus_per_rank) : "");
}

Claim parse_claim(std::string_view text) {
  Words fields = split(text, ':');
  fields.resize(4);
  const auto count = [&](int at, int least) { return parse_count(fields[at], least, limits::os_id); };
  return {count(0, 1), count(1, 0), count(2, 1), fields[3].empty() ? std::nullopt : std::optional(count(3, 0))};
}

BindingTable table_of(const Plan& plan) {
  BindingTable table;
  for (const auto& rank : plan.ranks) {
    table.cpus.push_back(rank.cpus);
    table.numa.push_back(rank.numa);
    table.gpus.emplace_back();
    for (const auto& gpu : rank.gpus) table.gpus.back().push_back(gpu.id);
    table.nics.push_back(rank.nics);
  }
  for (const auto& gpu : plan.node.gpus) {
    const auto has_it = [&](const Words& own) { return contains(own, gpu.id); };
    if (std::none_of(table.gpus.begin(), table.gpus.end(), has_it)) table.spare_gpus.push_back(gpu.id);
  }
  drop_if_blank(table.numa);
  drop_if_blank(table.gpus);
  drop_if_blank(table.nics);
  return table;
}

std::optional<std::string> column_text(const std::vector<Words>& column) {
  Words groups;
  for (const auto& group : column) {
    groups.push_back(join(group, ","));
    if (groups.back().empty() || contains(groups.back(), "/")) return std::nullopt;
  }
  return join(groups, "/");
}

std::optional<std::string> column_text(const std::vector<IdSet>& column) {
  std::vector<Words> groups;
  groups.reserve(column.size());
  for (const auto& group : column) groups.push_back({group.to_string()});
  return column_text(groups);
}

std::vector<IdSet> parse_id_column(std::string_view text) {
  std::vector<IdSet> column;
  for (const auto& group : groups_of(text)) column.push_back(IdSet::parse(group));
  return column;
}

std::vector<Words> parse_name_column(std::string_view text) {
  std::vector<Words> column;
  for (const auto& group : groups_of(text)) {
    column.emplace_back();
    for (const auto& field : split(group, ',')) {
      const std::string name(trim(field));
      const bool well_formed =
          is_variable_name("_" + replace_all(replace_all(replace_all(name, "-", ""), ".", ""), ":", ""));
      if (name.empty() || !well_formed || contains(column.back(), name)) {
        throw Error(fmt::format("{} is not a list of different device names", in_quotes(group)),
                    "write names such as 0,1 or mlx5_0, with a slash between ranks");
      }
      column.back().push_back(name);
    }
  }
  return column;
}

}  // namespace launch
