#include "work/farm/farm_history.hpp"

#include <fmt/core.h>

#include "base/table.hpp"
#include "runs/run_text.hpp"
#include "sys/log.hpp"
#include "work/farm/queue.hpp"
#include "work/farm/task_list.hpp"
#include "work/farm/task_reports.hpp"

namespace launch {
namespace {

std::string path_in(const Record& record, const char* name) { return record.directory + "/" + name; }

/// Otherwise its files have been removed.
bool has_description(const Record& record) { return sys::exists(path_in(record, farm_file::description)); }

void remove_round(const std::string& directory, RunFiles& files) {
  if (!files.only_lists()) remove_queues(directory);
  for (const auto& shard : sys::list_directory(directory)) {
    const std::string path = fmt::format("{}/{}", directory, shard);
    for (const auto& name : decimal(shard) ? sys::list_directory(path) : Words{}) {
      if (name.ends_with(".log") || name.ends_with(".out") || name.ends_with(".orders"))
        files.remove_file(fmt::format("{}/{}", path, name));
    }
    files.remove_directory(path);
  }
  files.remove_directory(directory);
  files.remove_directory(sys::parent_of(directory));
}

class FarmHistory : public History, public TaskHistory {
 public:
  void remove_files(const Record& record, RunFiles& files) const override {
    for (int round = count_rounds(record.directory); round > 0; --round) {
      remove_round(round_directory(record.directory, round), files);
    }
    for (const char* name :
         {farm_file::description, farm_file::lines, farm_file::skipped, farm_file::world, farm_file::progress}) {
      files.remove_file(path_in(record, name));
    }
    files.remove_named(path_in(record, farm_file::directory), {"hosts.*"});
    files.remove_directory(path_in(record, farm_file::directory));
  }

  /// Nothing measures the ranks of a task that takes several nodes.
  bool has_unmeasured_ranks(const Record& record) const override {
    try {
      return read_farm(record.directory).worlds == Worlds::from_driver;
    } catch (const Error&) {
      return false;  // Its files are gone.
    }
  }

  std::vector<SlowNode> slow_nodes(const RunView& view) const override {
    return has_description(view.record) ? slow_nodes_of(view) : std::vector<SlowNode>{};
  }

  std::optional<TaskCounts> progress(const Record& record) const override { return task_progress(record); }

  std::string way_forward(const RunView& view) const override {
    // The driver's last counts may be old, if it was killed.
    const auto counts = view.status_file.status ? progress(view.record) : std::nullopt;
    if (counts && counts->succeeded == counts->total) return "";
    return fmt::format("\n  see what failed:  launch logs {0} --failed\n  run what is left: launch rerun {0} --failed",
                       run_word(view.record));
  }

  std::string details(const RunView& view) const override {
    constexpr int most_failures = 20;
    if (!has_description(view.record)) return "";
    const TaskSummary summary = summarize_tasks(view, most_failures);
    std::string text = fmt::format("  {:<11}{}\n", "tasks", counts_text(summary.counts, !view.outcome));
    if (summary.failures.empty()) return text;

    std::vector<Words> rows = {{"TASK", "STATUS", "FAILED"}};
    for (const auto& row : summary.failures) {
      rows.push_back({std::to_string(row.task), std::to_string(row.status.value_or(0)), task_label(row.values)});
    }
    text += table_text(rows);
    if (summary.counts.failed <= most_failures) return text;
    return text + fmt::format("and {} more; launch status --csv has them all\n", summary.counts.failed - most_failures);
  }

  void print_json(const RunView& view, const RunFacts& facts, const Metric* metric) const override {
    if (!has_description(view.record)) return History::print_json(view, facts, nullptr);
    std::string text = status_json(view, facts);
    text.insert(text.rfind("\n}"), ",\n  \"task_counts\": " + task_counts_json(summarize_tasks(view, 0).counts));
    print_json_with_rows(std::move(text), view, metric);
  }

  const TaskHistory* tasks(const Record& /*record*/) const override { return this; }

  void each_row(const RunView& view, const Metric* metric,
                const std::function<void(const TaskRow&)>& take) const override {
    each_task_row(view, metric, take);
  }

  void print_logs(const RunView& view, const LogChoice& choice, Relay& relay) const override {
    print_farm_logs(view, choice, relay);
  }
};

}  // namespace

const History& farm_history() {
  static const FarmHistory history;
  return history;
}

}  // namespace launch
