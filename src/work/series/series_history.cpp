// What has become of a series. Its steps are its tasks, numbered from 0.

#include "work/series/series_history.hpp"
#include "base/table.hpp"
#include "base/units.hpp"
#include "record/json.hpp"
#include "sys/log.hpp"

namespace launch {

namespace {

/// Pending where it has not ended, and not started where it never will.
Outcome outcome_of_step(const RunView& view, std::size_t step) {
  const std::vector<StepResult>& steps = view.status_file.steps;
  if (step >= steps.size()) return {view.outcome ? State::not_started : State::pending};
  return {steps[step].status == 0 ? State::succeeded : steps[step].state, steps[step].status};
}

class SeriesHistory : public History, public TaskHistory {
 public:
  /// A single step has no log of its own.
  std::unique_ptr<RunOutput> output(const Record& record, std::optional<int> task) const override {
    return History::output(record, record.step_values.size() > 1 ? task : std::nullopt);
  }

  std::string results_table(const RunView& view) const override {
    const Words& values = view.record.step_values;
    if (values.empty() || values == Words{""}) return "";
    const std::vector<StepResult>& steps = view.status_file.steps;
    std::vector<Words> rows = {{"RUN", "VALUE", "STATUS", "TIME"}};
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i < steps.size()) {
        rows.push_back({std::to_string(i), values[i], std::to_string(steps[i].status), seconds_text(steps[i].seconds)});
      } else {
        rows.push_back({std::to_string(i), values[i], "-", "-"});
      }
    }
    return table_text(rows);
  }

  void print_json(const RunView& view, const RunFacts& facts, const Metric* metric) const override {
    if (metric == nullptr) return History::print_json(view, facts, metric);
    Json document = status_document(view, facts);
    document["tasks"] = Json::array();
    each_row(view, metric, [&](const TaskRow& row) {
      const Json task = Json::parse(task_json(row));
      if (row.status) document["steps"][row.task]["metric"] = task["metric"];
      document["tasks"].push_back(task);
    });
    log::result(json_text(document));
  }

  const TaskHistory* tasks(const Record& /*record*/) const override { return this; }

  void each_row(const RunView& view, const Metric* metric,
                const std::function<void(const TaskRow&)>& take) const override {
    const std::vector<StepResult>& steps = view.status_file.steps;
    for (int step = 0; step < size_of(view.record.step_values); ++step) {
      TaskRow row{step, {{"VALUE", view.record.step_values[step]}}, name_of(outcome_of_step(view, step).state)};
      row.is_scored = metric != nullptr;
      if (step < size_of(steps)) {
        row.status = steps[step].status;
        row.seconds = steps[step].seconds;
        row.tries = view.status_file.attempts;
        score_by_output(row, view.record, metric);
      }
      take(row);
    }
  }

  void print_logs(const RunView& view, const LogChoice& choice, Relay& relay) const override {
    std::vector<TaskGroup> groups;
    for (int step = 0; step < size_of(view.record.step_values); ++step)
      fold_task(groups, step, outcome_of_step(view, step));
    print_separate_logs(view.record, groups, choice, relay);
  }
};

}  // namespace

const History& series_history() {
  static const SeriesHistory history;
  return history;
}

}  // namespace launch
