#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/units.hpp"
#include "cli/elsewhere.hpp"
#include "cli/reporting.hpp"
#include "cli/subject.hpp"
#include "cli/verbs.hpp"
#include "record/task_csv.hpp"
#include "runs/choice.hpp"
#include "runs/inquiry.hpp"
#include "runs/rerun.hpp"
#include "runs/scoring.hpp"
#include "snapshot/diff.hpp"
#include "snapshot/results_list.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

Followed follow_subject(const Subject& subject, bool wants_output, std::optional<int> last_lines) {
  sys::SignalQueue signals = hold_signals();
  RunObserver observer = terminal_observer();
  observer.wants_output = wants_output;
  observer.merges_streams = true;
  observer.last_lines = last_lines;
  return follow(subject.index, subject.record, subject.request.job.output.file_wait_seconds, signals, observer);
}

std::string time_text(const RunView& view) {
  const StatusFile& file = view.status_file;
  if (view.outcome || view.state != State::running || file.started == 0) return "";
  const std::int64_t used = std::max<std::int64_t>(0, sys::now_seconds() - static_cast<std::int64_t>(file.started));
  const std::int64_t left = std::max<std::int64_t>(0, std::int64_t{view.record.minutes} * 60 - used);
  return format_duration(used) + " used" + (view.record.minutes > 0 ? ", " + format_duration(left) + " left" : "");
}

const TaskHistory& tasks_of(const Record& record, const char* flag) {
  if (const TaskHistory* tasks = history_of(record).tasks(record)) return *tasks;
  throw Error(fmt::format("{} is for a run with tasks, and {} has none", flag, run_name(record)),
              "name a run of --tasks, --table, --grid, --sweep or --array");
}

void print_csv(const RunView& view, const Metric* metric) {
  std::string text;
  bool has_header = false;
  tasks_of(view.record, "--csv").each_row(view, metric, [&](const TaskRow& row) {
    if (!std::exchange(has_header, true)) text = csv_header(row);
    text += csv_line(row);
    log::result_if_long(text);
  });
  log::result(text);
}

std::string last_output_text(const RunView& view, const RunFacts& facts) {
  if (view.outcome || view.state != State::running) return "";
  if (facts.last_output == 0) return "none yet";
  return "last came " + format_duration(std::max<std::int64_t>(0, sys::now_seconds() - facts.last_output)) + " ago";
}

std::string command_text(const Record& record, const RunFacts& facts) {
  if (!facts.command.empty()) return facts.command;
  return fmt::format("launch {} {}  # its options are not known", record.spec, shell_words(record.program));
}

std::string snapshot_status_text(const RunView& view) {
  const std::string& snapshot = view.record.snapshot;
  if (snapshot.empty() || !sys::exists(snapshot)) return "";
  return fmt::format("launch diff {} shows what has changed since{}", run_word(view.record), results_remark(snapshot));
}

std::string status_text(const RunView& view, const RunFacts& facts) {
  const Record& record = view.record;
  const History& history = history_of(record);
  std::string text = fmt::format("{} {}\n", run_name(record),
                                 view.outcome ? outcome_text(*view.outcome) : "is " + progress_text(view));
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:<11}{}\n", name, value);
  };
  add("command", command_text(record, facts));
  add("platform", record.platform + (record.allocation.empty() ? "" : ", in job " + record.allocation));
  add("created", sys::format_time(record.created, "%Y-%m-%d %H:%M:%S"));
  add("nodes", facts.nodes);
  for (const BadNode& node : view.bad_nodes()) add("set aside", bad_node_text(node));
  add("time", time_text(view));
  if (history.has_one_log(record) && history.has_own_account()) add("output", last_output_text(view, facts));
  if (facts.revision)
    add("commit", facts.revision->commit.substr(0, 12) + (facts.revision->is_dirty ? ", with changes" : ""));
  add("snapshot", snapshot_status_text(view));
  if (facts.recipe) {
    add("modules", join(facts.recipe->modules, " "));
    add("submitted", shell_words(facts.recipe->submit));
  }
  if (record.attempts > 1 && history.has_one_log(record))
    add("attempt", fmt::format("{} of {}", view.status_file.attempts, record.attempts));
  if (view.outcome) add("used", usage_text(view.outcome->usage, record.cores));
  add("directory", record.directory);
  return text + history.details(view);
}

}  // namespace

int show_status(const Invocation& invocation, const std::string& run, bool as_csv, const std::string* svg_file) {
  const Subject subject(invocation, run);
  const RunView view = inquire(subject.index, subject.record);
  if (!view.complaint.empty()) log::warning(view.complaint);
  if (subject.request.job.was_typed("metric")) tasks_of(view.record, "--metric");
  const std::optional<Scoring> scoring = scoring_of(view.record, invocation.flags);
  const Metric* metric = scoring ? &scoring->metric : nullptr;
  if (as_csv) {
    print_csv(view, metric);
    return 0;
  }
  const History& history = history_of(view.record);
  const RunFacts facts = facts_with_command(view);
  if (svg_file != nullptr) history.draw(view, *svg_file);
  if (subject.request.job.output.json) {
    history.print_json(view, facts, metric);
  } else {
    log::result(status_text(view, facts) + (scoring ? best_rows_text(view, *scoring) : ""));
  }
  return 0;
}

int show_logs(const Invocation& invocation, const std::string& run, bool follows, std::optional<int> last_lines) {
  const Subject subject(invocation, run);
  const Record& record = subject.record;
  if (!sys::is_directory(record.directory)) {
    throw Error(fmt::format("the directory of {}, {}, is gone", run_name(record), record.directory),
                "if it was moved, name it in place of the id", exit_status::failed);
  }
  const bool has_one_log = history_of(record).has_one_log(record);
  if (follows) {
    const Followed followed = follow_subject(subject, has_one_log, last_lines);
    const int status = conclude(followed, has_one_log);
    if (!followed.view.outcome) return status;
  }
  if (!follows || !has_one_log) print_logs(record, last_lines);
  return 0;
}

int show_task_logs(const Invocation& invocation, const std::string& run, const LogChoice& choice) {
  const Subject subject(invocation, run);
  const TaskHistory& tasks = tasks_of(subject.record, choice.task ? "--task" : "--failed");
  print_task_logs(tasks, inquire(subject.index, subject.record), choice);
  return 0;
}

int open_shell(const Invocation& invocation, const std::string& run, const ShellChoice& choice) {
  const Subject subject(invocation, run);
  const Record record = live_run_meant(subject.index, subject.record, run);
  sys::exec(shell_command(subject.index, record, choice, terminal_observer()));
}

int show_diff(const Invocation& invocation, const Words& runs) {
  const auto snapshot_of = [&](const std::string& run, const std::optional<SentRun>& sent) {
    if (sent) return read_snapshot(SentRuns(sys::current_environment()).snapshot_directory(*sent));
    const Record record = Subject(invocation, run).record;
    if (record.snapshot.empty()) {
      throw Error(run_name(record) + " has no snapshot, so its code is not known",
                  "give --snapshot to a run, or write snapshot = true in .launch.toml");
    }
    return read_snapshot(record.snapshot);
  };
  const Environment environment = sys::current_environment();
  const std::string word = runs.empty() ? "" : runs.front();
  const std::optional<SentRun> sent = find_sent_run(word);
  const Snapshot first = snapshot_of(word, sent);
  const Words pulled = sent ? SentRuns(environment).pulled_files(sent->root, sent->host).names() : Words{};
  const CodeVersion before = version_in(first);
  const CodeVersion after = runs.size() > 1 ? version_in(snapshot_of(runs[1], find_sent_run(runs[1])))
                                            : live_version_of(first, pulled, environment);
  const Words paths = differing_paths(before.files, after.files);
  if (paths.empty()) {
    log::note("the code is the same");
  } else {
    print_patch(before, after, paths, environment);
  }
  return 0;
}

}  // namespace launch
