#include "runs/history.hpp"

#include <fmt/core.h>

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

void History::print_json(const RunView& view, const RunFacts& facts) const { log::result(status_json(view, facts)); }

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

}  // namespace launch
