#include "runs/scoring.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <numeric>
#include "base/table.hpp"
#include "base/units.hpp"
#include "model/tokens.hpp"
#include "runs/history.hpp"
#include "runs/provenance.hpp"

namespace launch {

namespace {

constexpr std::size_t most_best_rows = 5;
constexpr std::size_t most_value_columns = 6;

std::string value_cell(const std::string& value) {
  constexpr std::size_t longest = 60;
  const bool is_plain = std::none_of(value.begin(), value.end(), [](unsigned char c) { return c < ' '; });
  return is_plain && value.size() <= longest ? value : in_quotes(value);
}

/// Of a wide table, those that the run uses.
std::vector<int> columns_shown(const TaskValues& values, const std::string& words) {
  std::vector<int> columns(values.size());
  std::iota(columns.begin(), columns.end(), 0);
  std::stable_partition(columns.begin(), columns.end(),
                        [&](int at) { return contains(words, token_for(values[at].first)); });
  columns.resize(std::min(columns.size(), most_value_columns));
  return columns;
}

std::string table_of_best(const std::vector<TaskRow>& best, const std::string& words) {
  const std::vector<int> columns = columns_shown(best.front().values, words);
  std::vector<Words> rows = {{"TASK", "METRIC"}};
  for (const int at : columns) rows.front().push_back(value_cell(best.front().values[at].first));
  for (const TaskRow& row : best) {
    Words& cells = rows.emplace_back(Words{std::to_string(row.task), fmt::format("{}", *row.metric)});
    for (const int at : columns) cells.push_back(value_cell(row.values[at].second));
  }
  return table_text(rows);
}

}  // namespace

std::optional<Scoring> scoring_of(const Record& record, const std::vector<SettingText>& typed) {
  if (history_of(record).tasks(record) == nullptr) return std::nullopt;
  const Recipe recipe = read_recipe(record.directory).value_or(Recipe{});
  std::vector<SettingText> settings = recipe.settings;
  Words words = recipe.program;
  settings.insert(settings.end(), typed.begin(), typed.end());
  std::string pattern;
  bool maximize = false;
  for (const SettingText& setting : settings) {
    if (setting.values.empty()) continue;
    append(words, setting.values);
    if (setting.name == "metric") pattern = setting.values.back();
    if (setting.name == "maximize") maximize = parse_switch(setting.values.back());
  }
  if (pattern.empty()) return std::nullopt;
  return Scoring{Metric(pattern), maximize, join(words, " ")};
}

std::string best_rows_text(const RunView& view, const Scoring& scoring) {
  const auto is_better = [&](const TaskRow& a, const TaskRow& b) {
    return scoring.maximize ? a.metric > b.metric : a.metric < b.metric;
  };
  std::vector<TaskRow> best;
  int scored = 0;
  int unscored = 0;
  history_of(view.record).tasks(view.record)->each_row(view, &scoring.metric, [&](const TaskRow& row) {
    if (row.status != 0) return;
    ++(row.metric ? scored : unscored);
    if (!row.metric) return;
    best.insert(std::upper_bound(best.begin(), best.end(), row, is_better), row);
    if (best.size() > most_best_rows) best.pop_back();
  });

  std::string text;
  if (!best.empty()) {
    text = fmt::format("the {} of {}:\n{}", scoring.maximize ? "highest" : "lowest", count_of(scored, "task"),
                       table_of_best(best, scoring.words));
  }
  if (unscored > 0) text += count_of(unscored, "task") + " succeeded, but printed no number that --metric could read\n";
  return text;
}

}  // namespace launch
