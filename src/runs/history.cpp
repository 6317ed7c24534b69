#include "runs/history.hpp"

#include <fmt/core.h>

#include <utility>
#include "drive/run_files.hpp"
#include "drive/step_files.hpp"
#include "sys/log.hpp"

namespace launch {

bool History::assess(RunView& view, const JobReports& reports) const {
  const JobReport* report = reports.empty() ? nullptr : &reports.back();
  const JobFacts facts = job_facts(view, view.record.directory, view.status_file, report);
  const Outcome outcome = judge_so_far(facts);
  view.state = outcome.state;
  if (is_final(outcome.state)) view.outcome = outcome;
  return facts.is_settled();
}

std::unique_ptr<RunOutput> History::output(const Record& record, std::optional<int> task) const {
  return drivers_log(task ? fmt::format("{}/{}", record.directory, *task) : record.directory);
}

std::string History::output_place(const RunView& view) const {
  const std::string& directory = view.record.directory;
  if (!has_one_log(view.record)) return fmt::format("output in {}/TASK/out.txt", directory);
  if (sys::is_regular_file(view.status_file.log)) return "output in " + view.status_file.log;
  return view.status_file.attempts > 0 ? fmt::format("output in {}/out.txt", directory) : "";
}

void History::print_json(const RunView& view, const RunFacts& facts, const Metric* metric) const {
  if (metric == nullptr) return log::result(status_json(view, facts));
  // A row for each task takes the place of the groups.
  RunView ungrouped = view;
  ungrouped.task_groups.clear();
  print_json_with_rows(status_json(ungrouped, facts), view, metric);
}

void History::draw(const RunView& view, const std::string& /*path*/) const {
  throw Error(fmt::format("--svg: {} has no results of launch tune", run_name(view.record)),
              "launch usage --svg draws what a run used");
}

JobFacts job_facts(const RunView& view, const std::string& directory, const StatusFile& account,
                   const JobReport* report) {
  JobFacts facts{
      .account = account, .scheduler_answered = view.scheduler_answered, .may_run_again = view.record.attempts > 1};
  if (report != nullptr) facts.report = *report;
  if (!facts.is_active()) facts.account = with_killed_steps(directory, account);
  facts.was_cancelled = !facts.report && !account.status && was_cancelled(view.record.directory);
  return facts;
}

void print_json_with_rows(std::string document, const RunView& view, const Metric* metric) {
  document.resize(document.rfind("\n}"));
  document += ",\n  \"tasks\": [";
  const char* separator = "\n    ";
  history_of(view.record).tasks(view.record)->each_row(view, metric, [&](const TaskRow& row) {
    document.append(std::exchange(separator, ",\n    ")).append(task_json(row));
    log::result_if_long(document);
  });
  log::result(document + "\n  ]\n}\n");
}

void score_by_output(TaskRow& row, const Record& record, const Metric* metric) {
  if (metric == nullptr) return;
  MetricSearch search(*metric);
  const std::unique_ptr<RunOutput> output = history_of(record).output(record, row.task);
  while (output->pump([&](int stream, std::string_view bytes) { search.add(stream, bytes); })) continue;
  row.is_scored = true;
  row.metric = search.finish();
}

}  // namespace launch
