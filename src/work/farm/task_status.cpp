#include "work/farm/task_status.hpp"

#include <fmt/core.h>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/log.hpp"
#include "work/farm/csv.hpp"
#include "work/farm/farm.hpp"
#include "work/farm/task_reports.hpp"

namespace launch {
namespace {

/// A million rows are printed as they come.
void print_if_long(std::string& text) {
  if (text.size() >= (std::size_t{1} << 16)) log::result(std::exchange(text, ""));
}

}  // namespace

std::string counts_text(const TaskCounts& counts, bool is_live) {
  std::string text = fmt::format("{} of {} done, {} failed", counts.succeeded, counts.total, counts.failed);
  if (is_live) text += fmt::format(", {} running", counts.running);
  if (is_live && counts.seconds_left > 0) text += fmt::format(", about {} left", format_duration(counts.seconds_left));
  if (!is_live && counts.unfinished() > 0) text += fmt::format(", {} unfinished", counts.unfinished());
  return text;
}

void print_tasks_json(const RunView& view, std::string status) {
  status.resize(status.rfind("\n}"));
  status += fmt::format(",\n  \"task_counts\": {},\n  \"tasks\": [", task_counts_json(summarize_tasks(view, 0).counts));
  const char* separator = "\n    ";
  each_task_row(view, [&](const TaskRow& row) {
    status.append(std::exchange(separator, ",\n    ")).append(task_json(row));
    print_if_long(status);
  });
  log::result(status + "\n  ]\n}\n");
}

void print_tasks_csv(const RunView& view) {
  std::string text;
  bool has_header = false;
  each_task_row(view, [&](const TaskRow& row) {
    if (!std::exchange(has_header, true)) text = csv_header(row);
    text += csv_line(row);
    print_if_long(text);
  });
  log::result(text);
}

std::string tasks_text(const RunView& view) {
  constexpr int most_failures = 20;
  const TaskSummary summary = summarize_tasks(view, most_failures);
  std::string text = fmt::format("  {:<11}{}\n", "tasks", counts_text(summary.counts, !view.outcome));
  if (summary.failures.empty()) return text;
  std::vector<Words> rows = {{"TASK", "STATUS", "FAILED"}};
  for (const auto& row : summary.failures)
    rows.push_back({std::to_string(row.task), std::to_string(row.status.value_or(0)), task_label(row.values)});
  text += table_text(rows);
  if (summary.counts.failed > most_failures)
    text += fmt::format("and {} more; launch status --csv has them all\n", summary.counts.failed - most_failures);
  return text;
}

}  // namespace launch
