#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "launch/runs/inquiry.hpp"
#include "launch/sys/host.hpp"
#include "log.hpp"
#include "reporting.hpp"
#include "table.hpp"
#include "verbs.hpp"

namespace launch {
namespace {

/// What every verb about one run starts from.
struct Subject {
  Subject(const Invocation& invocation, const std::string& run)
      : config(configure(invocation, false)), index(config.environment) {
    Words warnings;
    record = index.find(run, warnings);
    log::warnings(warnings);
  }

  Followed follow_it(bool wants_output) const {
    sys::SignalQueue signals = hold_signals();
    RunObserver observer = terminal_observer();
    observer.wants_output = wants_output;
    observer.merges_streams = true;
    return follow(index, record, config.request.output.file_wait_seconds, signals, observer);
  }

  Configuration config;
  RunIndex index;
  Record record;
};

std::string one_line(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return c < ' '; }, '?');
  return text;
}

}  // namespace

int list_runs(const Invocation& invocation) {
  const Configuration config = configure(invocation, false);
  const RunIndex index(config.environment);
  Words warnings;
  std::vector<Record> records = index.latest(INT_MAX, warnings);
  std::reverse(records.begin(), records.end());
  const std::vector<RunView> views = inquire_all(index, records);
  for (const auto& view : views) {
    const std::string& complaint = view.scheduler_answered || view.outcome ? view.complaint : view.reason;
    if (!complaint.empty() && !contains(warnings, complaint)) warnings.push_back(complaint);
  }
  log::warnings(warnings);
  if (config.request.output.json) {
    log::result(list_json(views));
    return 0;
  }
  if (views.empty()) {
    log::note("no run has been started yet");
    return 0;
  }
  std::vector<Words> rows = {{"RUN", "CREATED", "PLATFORM", "SPEC", "STATE", "STATUS", "NAME"}};
  for (const auto& view : views) {
    const Record& record = view.record;
    rows.push_back({record.job.id.empty() ? "-" : record.job.id, sys::format_time(record.created, "%Y-%m-%d %H:%M"),
                    record.platform, record.spec, name_of(view.state),
                    view.outcome ? std::to_string(view.outcome->status) : "-", one_line(record.name)});
  }
  log::result(table_text(rows));
  return 0;
}

int show_status(const Invocation& invocation, const std::string& run) {
  const Subject subject(invocation, run);
  const RunView view = inquire(subject.index, subject.record);
  if (!view.complaint.empty()) log::warning(view.complaint);
  if (subject.config.request.output.json) {
    log::result(status_json(view));
    return 0;
  }
  const Record& record = view.record;
  std::string text = fmt::format("{} {}\n", run_name(record),
                                 view.outcome ? outcome_text(*view.outcome) : "is " + progress_text(view));
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:<11}{}\n", name, value);
  };
  add("command", fmt::format("launch {} {}", record.spec, shell_words(record.program)));
  add("platform", record.platform + (record.allocation.empty() ? "" : ", in job " + record.allocation));
  add("created", sys::format_time(record.created, "%Y-%m-%d %H:%M:%S"));
  add("attempt", record.attempts > 1 && record.array.empty()
                     ? fmt::format("{} of {}", view.status_file.attempts, record.attempts)
                     : "");
  add("used", view.outcome ? usage_text(view.outcome->usage, record.cores) : "");
  add("directory", record.directory);
  log::result(text + parts_table(view));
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
    const Followed followed = subject.follow_it(record.array.empty());
    const int status = conclude(followed);
    if (!followed.view.outcome) return status;
  }
  if (!follows || !record.array.empty()) print_logs(record);
  return 0;
}

int wait_for_run(const Invocation& invocation, const std::string& run) {
  return conclude(Subject(invocation, run).follow_it(false));
}

int cancel(const Invocation& invocation, const std::string& run) {
  const Subject subject(invocation, run);
  const RunView before = cancel_run(subject.index, subject.record);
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
