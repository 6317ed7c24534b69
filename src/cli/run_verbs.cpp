#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/log.hpp"
#include "cli/reporting.hpp"
#include "cli/rerun.hpp"
#include "cli/subject.hpp"
#include "cli/verbs.hpp"
#include "runs/inquiry.hpp"
#include "runs/provenance.hpp"
#include "sys/host.hpp"
#include "work/farm/farm.hpp"
#include "work/farm/task_reports.hpp"
#include "work/farm/task_status.hpp"
#include "work/tune/tuning_report.hpp"
#include "work/tune/tuning_text.hpp"

namespace launch {
namespace {

Followed follow_subject(const Subject& subject, bool wants_output) {
  sys::SignalQueue signals = hold_signals();
  RunObserver observer = terminal_observer();
  observer.wants_output = wants_output;
  observer.merges_streams = true;
  return follow(subject.index, subject.record, subject.config.request.output.file_wait_seconds, signals, observer);
}

std::string time_text(const RunView& view) {
  const StatusFile& file = view.status_file;
  if (view.outcome || view.state != State::running || file.started == 0) return "";
  const std::int64_t used = std::max<std::int64_t>(0, sys::now_seconds() - static_cast<std::int64_t>(file.started));
  const std::int64_t left = std::max<std::int64_t>(0, std::int64_t{view.record.minutes} * 60 - used);
  return format_duration(used) + " used" + (view.record.minutes > 0 ? ", " + format_duration(left) + " left" : "");
}

/// A name stands for its latest run, but the live one is meant here, and there must be no doubt which.
Record run_to_cancel(const Subject& subject, const std::string& run) {
  const Record& found = subject.record;
  if (found.name != run || found.job.id == run || sys::absolute_path(run) == found.directory) return found;
  Words warnings;
  std::vector<RunView> live = inquire_all(subject.index, subject.index.named(run, warnings));
  std::erase_if(live, [](const RunView& view) { return view.outcome.has_value(); });
  if (live.size() < 2) return live.empty() ? found : live[0].record;
  Words ids;
  for (const auto& view : live) ids.push_back(run_word(view.record));
  throw Error(fmt::format("{} are called {}, and have not ended", count_of(size_of(live), "run"), in_quotes(run)),
              "cancel one by its id: " + join(ids, ", "));
}

void require_tasks(const Record& record, const char* flag) {
  if (!has_tasks(record))
    throw Error(fmt::format("{} is for a run with tasks, and {} has none", flag, run_name(record)),
                "name a run of --tasks, --grid or --array");
}

}  // namespace

int show_status(const Invocation& invocation, const std::string& run, bool as_csv, const std::string* svg_file) {
  const Subject subject(invocation, run);
  const RunView view = inquire(subject.index, subject.record);
  if (!view.complaint.empty()) log::warning(view.complaint);
  if (as_csv) {
    require_tasks(view.record, "--csv");
    return print_tasks_csv(view), 0;
  }
  const bool has_farm =
      view.record.task_count > 0 && sys::exists(fmt::format("{}/{}", view.record.directory, farm_file::description));
  RunFacts facts = facts_of(view);
  if (facts.recipe && (!facts.recipe->program.empty() || has_farm))
    facts.command = command_of(view.record, *facts.recipe);
  facts.tuning = tuning_report(view.record, facts.recipe);
  if (svg_file != nullptr && !facts.tuning)
    throw Error(fmt::format("--svg: {} has no results of launch tune", run_name(view.record)),
                "launch usage --svg draws what a run used");
  if (svg_file != nullptr) write_tuning_svg(*svg_file, *facts.tuning);
  if (subject.config.request.output.json) {
    has_farm ? print_tasks_json(view, status_json(view, facts)) : log::result(status_json(view, facts));
    return 0;
  }
  const Record& record = view.record;
  std::string text = fmt::format("{} {}\n", run_name(record),
                                 view.outcome ? outcome_text(*view.outcome) : "is " + progress_text(view));
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:<11}{}\n", name, value);
  };
  add("command", !facts.command.empty() ? facts.command
                                        : fmt::format("launch {} {}  # its options are not known", record.spec,
                                                      shell_words(record.program)));
  add("platform", record.platform + (record.allocation.empty() ? "" : ", in job " + record.allocation));
  add("created", sys::format_time(record.created, "%Y-%m-%d %H:%M:%S"));
  add("nodes", facts.nodes);
  add("time", time_text(view));
  if (!view.outcome && view.state == State::running && record.array.empty())
    add("output", facts.last_output == 0
                      ? "none yet"
                      : "last came " +
                            format_duration(std::max<std::int64_t>(0, sys::now_seconds() - facts.last_output)) +
                            " ago");
  if (facts.revision)
    add("commit", facts.revision->commit.substr(0, 12) + (facts.revision->is_dirty ? ", with changes" : ""));
  if (facts.recipe) add("modules", join(facts.recipe->modules, " "));
  if (facts.recipe) add("submitted", shell_words(facts.recipe->submit));
  add("attempt", record.attempts > 1 && record.array.empty()
                     ? fmt::format("{} of {}", view.status_file.attempts, record.attempts)
                     : "");
  add("used", view.outcome ? usage_text(view.outcome->usage, record.cores) : "");
  add("directory", record.directory);
  if (facts.tuning) text += "\n" + tuning_report_text(*facts.tuning);
  log::result(text + (has_farm ? tasks_text(view) : parts_table(view)));
  return 0;
}

int show_logs(const Invocation& invocation, const std::string& run, bool follows) {
  const Subject subject(invocation, run);
  const Record& record = subject.record;
  if (!sys::is_directory(record.directory)) {
    throw Error(fmt::format("the directory of {}, {}, is gone", run_name(record), record.directory),
                "if it was moved, name it in place of the id", exit_status::failed);
  }
  if (follows) {
    const Followed followed = follow_subject(subject, record.array.empty());
    const int status = conclude(followed, record.array.empty());
    if (!followed.view.outcome) return status;
  }
  if (!follows || !record.array.empty()) print_logs(record);
  return 0;
}

int show_task_logs(const Invocation& invocation, const std::string& run, std::optional<int> task) {
  const Subject subject(invocation, run);
  require_tasks(subject.record, task ? "--task" : "--failed");
  print_task_logs(inquire(subject.index, subject.record), task);
  return 0;
}

int wait_for_run(const Invocation& invocation, const std::string& run) {
  const Followed followed = follow_subject(Subject(invocation, run), false);
  if (followed.view.outcome && followed.view.record.spec.starts_with(tune_word)) {
    log::clear_live_line();
    try {
      if (const auto report = tuning_report(followed.view.record, facts_of(followed.view).recipe))
        log::result(tuning_report_text(*report));
    } catch (const Error& error) {
      log::warning(error.what());  // The status to give is the run's.
    }
  }
  return conclude(followed);
}

int cancel(const Invocation& invocation, const std::string& run) {
  const Subject subject(invocation, run);
  const RunView before = cancel_run(subject.index, run_to_cancel(subject, run));
  if (!before.scheduler_answered || !before.complaint.empty())
    log::warning(before.complaint.empty() ? before.reason : before.complaint);
  if (before.outcome) {
    log::note(fmt::format("nothing to cancel: {} {}", run_name(before.record), outcome_text(*before.outcome)));
  } else {
    log::note("cancelling " + run_name(before.record));
  }
  return 0;
}

}  // namespace launch
