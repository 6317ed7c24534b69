#include "base/task_range.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/units.hpp"

namespace launch {

TaskArray TaskArray::parse(std::string_view text) {
  const auto [list, at_once] = split_once(text, '%');
  TaskArray array;
  if (contains(text, "%")) array.at_once = parse_count(at_once, 1, limits::array_tasks);
  std::int64_t count = 0;
  for (const auto& item : split(list, ',')) {
    const auto [ends, step_text] = split_once(item, ':');
    const auto [first_text, last_text] = split_once(ends, '-');
    const auto first = decimal(trim(first_text));
    const auto last = contains(ends, "-") ? decimal(trim(last_text)) : first;
    const auto step = contains(item, ":") ? decimal(trim(step_text)) : 1;
    if (!first || !last || !step || *first > *last || *step < 1) {
      throw Error(fmt::format("{} is not an index or an ascending range", in_quotes(item)),
                  "write it like 1-15, 1,3,8 or 0-20:5%4");
    }
    const std::int64_t steps = (*last - *first) / *step;
    if (steps >= limits::array_tasks || (count += steps + 1) > limits::array_tasks || *last > limits::array_index) {
      throw Error(fmt::format("{} has more than {} tasks, or an index above {}", in_quotes(text), limits::array_tasks,
                              limits::array_index),
                  "let each task do more of the work");
    }
    array.ranges.push_back(
        {static_cast<int>(*first), static_cast<int>(*first + steps * *step), static_cast<int>(steps > 0 ? *step : 1)});
  }
  if (array.ranges.size() > 1) {
    const auto all = array.indices();
    if (const auto twice = std::adjacent_find(all.begin(), all.end()); twice != all.end()) {
      throw Error(fmt::format("{} names task {} twice", in_quotes(text), *twice), "name each task once");
    }
  }
  return array;
}

TaskArray TaskArray::of(const std::vector<int>& indices) {
  TaskArray array;
  for (const int index : indices) {
    if (array.empty() || array.ranges.back().last != index - 1) array.ranges.push_back({index, index});
    array.ranges.back().last = index;
  }
  return array;
}

int TaskArray::count() const {
  int total = 0;
  for (const auto& range : ranges) total += (range.last - range.first) / range.step + 1;
  return total;
}

int TaskArray::highest() const {
  int most = 0;
  for (const auto& range : ranges) most = std::max(most, range.last);
  return most;
}

std::vector<int> TaskArray::indices() const {
  std::vector<int> all;
  for (const auto& range : ranges) {
    for (int index = range.first; index <= range.last; index += range.step) all.push_back(index);
  }
  std::sort(all.begin(), all.end());
  return all;
}

std::string TaskArray::ranges_text() const {
  Words items;
  for (const auto& [first, last, step] : ranges) {
    items.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
    if (step > 1) items.back() += fmt::format(":{}", step);
  }
  return join(items, ",");
}

std::string TaskArray::to_string() const { return ranges_text() + (at_once > 0 ? fmt::format("%{}", at_once) : ""); }

}  // namespace launch
