#include "model/grid.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"

namespace launch {
namespace {

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

int checked_task_count(std::int64_t tasks) {
  if (tasks <= limits::tasks) return static_cast<int>(tasks);
  throw Error(fmt::format("that makes more than {} million tasks", limits::tasks / 1'000'000),
              "split them among several runs, or let each task do more");
}

Axis::Axis(std::string_view text) : text_(text) {
  const auto [name, list] = split_once(text, '=');
  name_ = trim(name);
  if (!contains(text, "=") || !is_variable_name(name_))
    throw Error(in_quotes(text) + " is not NAME=LIST", "write one such as lr=0.1,0.01 or seed=1-4");
  if (contains(Words{"VALUE", "RANK", "LEGATE_GLOBAL_RANK", "RANK_SETTINGS", "RANKS_PER_NODE", "TASK_LINE"}, name_))
    throw Error(fmt::format("%%{}%% is one of launch's own tokens", name_), "choose another name");
  for (const auto& item : split(list, ',')) add(trim(item));
}

void Axis::add(std::string_view item) {
  if (item.empty()) throw Error(in_quotes(text_) + " has an empty value", "write a list such as 0.1,0.01");
  const auto [bounds, step_text] = split_once(item, ':');
  const auto [low, high] = split_once(bounds, '-');
  const bool has_step = contains(item, ":");
  const auto first = decimal(low);
  // A bound that is too large to read makes too many tasks in any case.
  const std::int64_t last = decimal(high).value_or(INT64_MAX - 1);
  if (!first || !is_digits(high) || (has_step && !decimal(step_text)) || *first > last) {
    items_.push_back({size_, std::string(item)});
    size_ = checked_task_count(size_ + 1);
    return;
  }
  const std::int64_t step = decimal(step_text).value_or(1);
  if (step == 0) throw Error(in_quotes(item) + " has a step of 0", "write one such as 0-100:10");
  items_.push_back({size_, "", *first, step, low.starts_with('0') ? low.size() : 0});
  size_ = checked_task_count(size_ + std::min<std::int64_t>((last - *first) / step, limits::tasks) + 1);
}

std::string Axis::value(int position) const {
  const Item& item = *std::prev(
      std::partition_point(items_.begin(), items_.end(), [&](const Item& one) { return one.position <= position; }));
  if (!item.word.empty()) return item.word;
  return fmt::format("{:0{}}", item.first + item.step * (position - item.position),
                     std::max<std::size_t>(1, item.width));
}

Words Axis::sample_values() const {
  Words values;
  for (const Item& item : items_) values.push_back(value(item.position));
  return values;
}

int count_points(const std::vector<Axis>& grid) {
  int count = 1;
  for (const Axis& axis : grid) count = checked_task_count(std::int64_t{count} * axis.size());
  return count;
}

void add_point(const std::vector<Axis>& grid, int point, TaskValues& values) {
  int stride = count_points(grid);
  for (const Axis& axis : grid) {
    stride /= axis.size();
    values.emplace_back(axis.name(), axis.value(point / stride % axis.size()));
  }
}

}  // namespace launch
