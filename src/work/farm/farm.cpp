#include "work/farm/farm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace launch {
namespace {

constexpr const char* farm_format = "launch-tasks-1";

template <typename Self, typename Field>
void each_number(Self& farm, Field field) {
  field("lines", farm.lines);
  field("shell", farm.is_shell);
  field("task-seconds", farm.task_seconds);
  field("retries", farm.retries);
  field("stop-after", farm.stop_after);
  field("worlds", farm.worlds);
  field("ranks-per-task", farm.ranks_per_task);
  field("ranks", farm.ranks);
  field("queues", farm.queues);
}

}  // namespace

int Farm::grid_size() const {
  int size = 1;
  for (const auto& axis : grid) size = checked_task_count(std::int64_t{size} * axis.size());
  return size;
}

int Farm::count() const { return checked_task_count(std::int64_t{std::max(1, lines)} * grid_size()); }

TaskValues Farm::values(int task, std::string_view line) const {
  TaskValues values;
  if (lines > 0) values.emplace_back("VALUE", line);
  int stride = grid_size();
  for (const auto& axis : grid) {
    stride /= axis.size();
    values.emplace_back(axis.name(), axis.value((task - 1) / stride % axis.size()));
  }
  return values;
}

std::string farm_text(const Farm& farm) {
  std::string text = farm_format;
  each_number(farm,
              [&](const char* name, auto value) { text += fmt::format(" {}={}", name, static_cast<int>(value)); });
  for (const auto& axis : farm.grid) text += "\ngrid " + shell_word(axis.text());
  for (const auto& name : farm.variables) text += "\nfill " + name;
  if (!farm.signal.empty()) text += "\nsignal " + farm.signal;
  return text + "\nend\n";
}

Farm parse_farm(std::string_view text) {
  const std::vector<Words> lines = split_shell_lines(text);
  if (!text.starts_with(std::string(farm_format) + " ") || !text.ends_with("\nend\n"))
    throw Error(fmt::format("it is damaged, or not in the format {}", farm_format), "upgrade launch, or run it again");
  Environment numbers;
  for (const auto& word : lines.front()) numbers.insert(split_once(word, '='));
  Farm farm;
  each_number(farm, [&](const char* name, auto& value) {
    value = static_cast<std::remove_reference_t<decltype(value)>>(parse_count(value_of(numbers, name), 0, INT_MAX));
  });
  if (std::min({farm.ranks_per_task, farm.ranks, farm.queues}) == 0) throw Error("it is damaged", "run it again");
  for (const auto& line : lines) {
    if (line.size() == 2 && line[0] == "grid") farm.grid.emplace_back(line[1]);
    if (line.size() == 2 && line[0] == "signal") farm.signal = line[1];
    if (line.size() == 2 && line[0] == "fill") farm.variables.push_back(line[1]);
  }
  return farm;
}

std::string task_label(const TaskValues& values) {
  Words words;
  for (const auto& [name, value] : values) words.push_back(name == "VALUE" ? value : name + "=" + value);
  return in_quotes(join(words, " "));
}

std::string progress_line(const TaskCounts& counts) {
  return fmt::format("{} {} {} {} {}\n", counts.total, counts.succeeded, counts.failed, counts.running,
                     counts.seconds_left);
}

std::optional<TaskCounts> parse_progress(std::string_view line) {
  const Words words = split_on_space(line);
  if (words.size() != 5) return std::nullopt;
  const auto number = [&](int position) { return static_cast<int>(decimal(words[position]).value_or(0)); };
  return TaskCounts{number(0), number(1), number(2), number(3), number(4)};
}

}  // namespace launch
