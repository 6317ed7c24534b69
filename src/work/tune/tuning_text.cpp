#include "work/tune/tuning_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/table.hpp"
#include "base/units.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "usage/chart.hpp"

namespace launch {
namespace {

std::string node_hours_text(double hours) {
  return hours < 100 ? fmt::format("{:.3g}", hours) : fmt::format("{:.0f}", hours);
}

std::string tuning_heading(const Tuning& tuning) {
  static const std::map<TuningEnd, const char*> ends = {{TuningEnd::none, ", so far"},
                                                        {TuningEnd::settled, ""},
                                                        {TuningEnd::budget, ", until the budget was spent"},
                                                        {TuningEnd::stopped, ", until it was stopped"}};
  return fmt::format("{} of {}{}", count_of(count_trials(tuning), "trial"),
                     count_of(size_of(tuning.candidates), "candidate"), ends.at(tuning.end));
}

int count_tied(const Ranking& ranking) {
  return static_cast<int>(
      std::count_if(ranking.standings.begin(), ranking.standings.end(), [](const Standing& one) { return one.tied; }));
}

std::string candidates_table(const TuningReport& report) {
  std::vector<Words> rows = {{"CANDIDATE", "TRIALS", "MEDIAN", "+/-", "GAIN", "RESULT"}};
  for (int i = 0; i < size_of(report.tuning.candidates); ++i) {
    const Candidate& candidate = report.tuning.candidates[i];
    const Standing& standing = report.ranking.standings[i];
    Words remarks;
    const bool is_first = i == 0 || report.tuning.candidates[i - 1].nodes != candidate.nodes;
    if (is_first && candidate.ranks == 1) remarks.emplace_back("default");
    if (standing.tied) remarks.emplace_back(count_tied(report.ranking) > 1 ? "tie" : "best");
    if (standing.median && standing.outliers > 0)
      remarks.push_back(count_of(standing.outliers, "slow trial") + " left out");
    if (!standing.reason.empty()) remarks.push_back(standing.reason);
    rows.push_back({candidate.label(), std::to_string(standing.trials),
                    standing.median ? figure_text(report.tuning, *standing.median) : "-",
                    standing.uncertainty ? fmt::format("{:.1f}%", 100 * *standing.uncertainty) : "-",
                    standing.gain         ? fmt::format("{:.2f}x", *standing.gain)
                    : standing.least_gain ? fmt::format(">{:.1f}x", *standing.least_gain)
                                          : "-",
                    join(remarks, "; ")});
  }
  return table_text(rows, sys::output_width());
}

Bars bars_of(const TuningReport& report) {
  const Tuning& tuning = report.tuning;
  Bars bars{tuning.metric.empty()
                ? "Median time (smaller is better)"
                : fmt::format("Median of --metric ({} is better)", tuning.maximize ? "larger" : "smaller")};
  for (int i = 0; i < size_of(tuning.candidates); ++i) {
    const Standing& standing = report.ranking.standings[i];
    if (!standing.median) continue;
    bars.rows.push_back({tuning.candidates[i].label(), *standing.median,
                         *standing.median * standing.uncertainty.value_or(0), figure_text(tuning, *standing.median),
                         standing.tied});
  }
  return bars;
}

std::string scaling_table(const TuningReport& report) {
  std::vector<Words> rows = {{"NODES", "BEST CANDIDATE", "SPEED-UP", "EFFICIENCY", "NODE-HOURS"}};
  for (const auto& row : report.ranking.scaling) {
    const Candidate& candidate = report.tuning.candidates[row.candidate];
    // With a metric, the time of a trial says nothing of the cost.
    rows.push_back({std::to_string(candidate.nodes), candidate.label(), fmt::format("{:.2f}x", row.speed_up),
                    fmt::format("{:.0f}%", 100 * row.efficiency),
                    report.tuning.metric.empty() ? node_hours_text(row.node_hours) : ""});
  }
  return table_text(rows, sys::output_width());
}

/// Why the answer may be wrong, or missing.
std::string doubts_text(const TuningReport& report) {
  const Ranking& ranking = report.ranking;
  const bool ran_out = report.tuning.end == TuningEnd::budget;
  std::string text;
  if (ranking.untried > 0) {
    text += fmt::format("Not tried: {}{}. RANKS best does not use this result.\n",
                        count_of(ranking.untried, "candidate"), ran_out ? ", since --budget is too small" : "");
  } else if (ran_out) {
    text += "The answer is less sure than it could be; raise --budget for more trials.\n";
  }
  if (ranking.unmeasured > 0)
    text += fmt::format("Not measured: {} that ran five times as long as the leader. One may have a better figure.\n",
                        count_of(ranking.unmeasured, "candidate"));
  return text;
}

}  // namespace

std::string tuning_plan_text(const Tuning& tuning, const TuningCost& cost) {
  std::string text;
  for (const auto& candidate : tuning.candidates) text += candidate.label() + "\n";
  return fmt::format("{}\n{}, with a budget of {}. The most that this can cost is {} for {}: {} node-hours.\n", text,
                     count_of(size_of(tuning.candidates), "candidate"), format_duration(cost.budget_seconds),
                     count_of(cost.nodes, "node"), format_duration(cost.most_seconds),
                     node_hours_text(cost.node_hours()));
}

std::string tuning_report_text(const TuningReport& report) {
  const Ranking& ranking = report.ranking;
  std::string text = fmt::format("{}\n\n{}", tuning_heading(report.tuning), candidates_table(report));
  const std::string doubts = doubts_text(report);
  if (!ranking.fastest || !ranking.cheapest) return doubts.empty() ? text : text + "\n" + doubts;
  text += "\n" + bars_text(bars_of(report)) + "\n";
  const bool has_scaling = ranking.scaling.size() > 1;
  if (has_scaling) text += scaling_table(report) + "\n";
  text += doubts;
  if (const int tied = count_tied(ranking); tied > 1)
    text +=
        fmt::format("A tie: {} cannot be told apart, so the simplest is recommended.\n", count_of(tied, "candidate"));
  text += fmt::format("fastest:  {}\n", ranking.standings[*ranking.fastest].command);
  return has_scaling ? text + fmt::format("cheapest: {}\n", ranking.standings[*ranking.cheapest].command) : text;
}

void write_tuning_svg(const std::string& path, const TuningReport& report) {
  const std::string title = fmt::format("{}: {}", base_name(report.tuning.key.program), tuning_heading(report.tuning));
  from_origin("--svg", [&] { sys::write_output(path, bars_svg(title, bars_of(report))); });
}

}  // namespace launch
