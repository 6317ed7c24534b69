#include "work/farm/farm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/lines.hpp"
#include "base/units.hpp"
#include "work/farm/row_scanner.hpp"

namespace launch {
namespace {

constexpr const char* farm_format = "launch-tasks-1";
/// The same with a table, whose rows an earlier release would take for lines.
constexpr const char* table_farm_format = "launch-tasks-2";
/// Either on several nodes. The journals then name slots, and the driver's orders can make a line of them void.
constexpr const char* nodes_farm_format = "launch-tasks-3";

const char* format_of(const Farm& farm) {
  if (farm.queues > 1) return nodes_farm_format;
  return farm.has_table() ? table_farm_format : farm_format;
}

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

int Farm::grid_size() const { return count_points(grid); }

int Farm::count() const { return checked_task_count(std::int64_t{std::max(1, lines)} * grid_size()); }

TaskValues Farm::values(int task, std::string_view line) const {
  TaskValues values;
  if (lines > 0 && !has_table()) values.emplace_back("VALUE", line);
  Words cells = has_table() ? cells_of_row(line, sheet.separator) : Words{};
  for (std::size_t at = 0; at < sheet.columns.size(); ++at) {
    if (at >= cells.size())
      throw Error("the run's copy of its table has changed", "start the run again", exit_status::failed);
    if (!sheet.columns[at].empty()) values.emplace_back(sheet.columns[at], std::move(cells[at]));
  }
  add_point(grid, task - 1, values);
  return values;
}

std::string Round::word() const {
  return LineWriter(':').number(number).number(ranks).number(queues).number(heartbeat_seconds).text();
}

Round Round::parse(std::string_view word) {
  LineReader fields(word, ':');
  const auto count = [&] { return std::max(1, fields.number_up_to(INT_MAX).value_or(1)); };
  return {.number = count(), .ranks = count(), .queues = count(), .heartbeat_seconds = count()};
}

std::string farm_text(const Farm& farm) {
  LineWriter header;
  header.word(format_of(farm));
  each_number(farm,
              [&](const char* name, auto value) { header.word(fmt::format("{}={}", name, static_cast<int>(value))); });
  std::string text = header.line();
  if (const Sheet& sheet = farm.sheet; farm.has_table()) {
    text += LineWriter().word("table").number(sheet.separator).number(sheet.rows_offset).quoted(sheet.columns).line();
  }
  for (const auto& axis : farm.grid) text += LineWriter().word("grid").quoted({axis.text()}).line();
  for (const auto& name : farm.variables) text += LineWriter().word("fill").word(name).line();
  if (!farm.signal.empty()) text += LineWriter().word("signal").word(farm.signal).line();
  return text + "end\n";
}

Farm parse_farm(std::string_view text) {
  const std::vector<QuotedLine> lines = read_quoted_lines(text);
  const bool is_known =
      !lines.empty() && contains(Words{farm_format, table_farm_format, nodes_farm_format}, lines.front().kind);
  if (!is_known || !text.ends_with("\nend\n"))
    throw Error(fmt::format("it is damaged, or not in the format {}", farm_format), "upgrade launch, or run it again");
  Environment numbers;
  for (const auto& word : lines.front().words) numbers.insert(split_once(word, '='));
  Farm farm;
  each_number(farm, [&](const char* name, auto& value) {
    value = static_cast<std::remove_reference_t<decltype(value)>>(parse_count(value_of(numbers, name), 0, INT_MAX));
  });
  if (std::min({farm.ranks_per_task, farm.ranks, farm.queues}) == 0) throw Error("it is damaged", "run it again");
  for (const auto& [kind, words] : lines) {
    if (kind == "table" && words.size() > 2) {
      farm.sheet = {static_cast<char>(parse_count(words[0], 1, '~')),
                    parse_count(words[1], 0, INT_MAX),
                    {words.begin() + 2, words.end()}};
    }
    if (words.size() != 1) continue;
    if (kind == "grid") farm.grid.emplace_back(words[0]);
    if (kind == "signal") farm.signal = words[0];
    if (kind == "fill") farm.variables.push_back(words[0]);
  }
  return farm;
}

std::string task_label(const TaskValues& values) {
  Words words;
  for (const auto& [name, value] : values) words.push_back(name == "VALUE" ? value : name + "=" + value);
  return in_quotes(join(words, " "));
}

std::string progress_line(const TaskCounts& counts) {
  LineWriter fields;
  fields.number(counts.total).number(counts.succeeded).number(counts.failed).number(counts.running);
  return fields.number(counts.seconds_left).line();
}

std::optional<TaskCounts> parse_progress(std::string_view line) {
  const Words words = LineReader(line).words();
  if (words.size() != 5) return std::nullopt;
  const auto number = [&](int position) { return static_cast<int>(decimal(words[position]).value_or(0)); };
  return TaskCounts{number(0), number(1), number(2), number(3), number(4)};
}

}  // namespace launch
