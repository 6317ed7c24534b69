#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "cli/reporting.hpp"
#include "cli/subject.hpp"
#include "cli/verbs.hpp"
#include "runs/inquiry.hpp"
#include "runs/whole_run.hpp"
#include "sys/host.hpp"
#include "sys/signals.hpp"
#include "usage/report/usage_json.hpp"
#include "usage/report/usage_text.hpp"

namespace launch {
namespace {

/// A run, or one task of an array.
struct Examined {
  std::string name;
  std::string directory;
  StatusFile file;
};

/// Without `task`, an array's first task that `suits`, or else its first.
Examined examine(const RunView& view, std::optional<int> task, const std::function<bool(const StatusFile&)>& suits) {
  const Record& record = view.record;
  const std::vector<int> tasks = history_of(record).separate_tasks(record);
  if (task && std::find(tasks.begin(), tasks.end(), *task) == tasks.end()) {
    throw Error(fmt::format("--task: {} has no array task {}", run_name(record), *task),
                tasks.empty() ? "leave it out" : "name one of " + TaskArray::of(tasks).ranges_text());
  }
  if (tasks.empty()) return {run_name(record), record.directory, view.status_file};
  const auto of_task = [&](int index) {
    const std::string directory = fmt::format("{}/{}", record.directory, index);
    return Examined{fmt::format("task {} of {}", index, run_name(record)), directory, read_status_file(directory)};
  };
  const auto first =
      task ? tasks.end()
           : std::find_if(tasks.begin(), tasks.end(), [&](int index) { return suits(of_task(index).file); });
  return of_task(first == tasks.end() ? task.value_or(tasks.front()) : *first);
}

void refuse_batch_script(const Record& record) {
  if (history_of(record).has_own_account()) return;
  throw Error(fmt::format("{} is a batch script, and only ranks that launch starts are watched", run_name(record)),
              "start its program with launch in place of srun or mpirun, and name that step, which launch list shows",
              exit_status::failed);
}

Error nothing_measured(const RunView& view, const Examined& examined) {
  const std::string message = "there are no measurements of " + examined.name;
  if (!view.outcome && !examined.file.status)
    return {message + " yet", "ask again once its ranks have run for a moment, unless it has --no-usage",
            exit_status::failed};
  return {
      message,
      "a run has none if its ranks never started, it had --no-usage, an earlier release ran it, or its files are gone",
      exit_status::failed};
}

/// Which part of the job the figures cover, where it has several.
std::string coverage_text(const RunView& view, const StoredUse& stored) {
  if (stored.stages > 1) return fmt::format(", in {} starts of the ranks", stored.stages);
  if (view.record.step_values.size() > 1) return fmt::format(", in step {}", stored.step);
  return "";
}

/// The tables are of this run's own ranks, and the totals are the whole job's.
std::string unseen_text(const UnseenUse& unseen, const UsageSummary& summary) {
  if (unseen.runs == 0) return "";
  std::string text = fmt::format("It started {} with launch, which the tables leave out; launch list names them.\n",
                                 count_of(unseen.runs, "step"));
  if (is_known(summary.cpu_seconds))
    text += fmt::format("With them it used {} of CPU time.\n", seconds_text(summary.cpu_seconds));
  return text;
}

std::string usage_heading(const RunView& view, const Examined& examined, const RunUsage& usage,
                          const UsageSummary& summary) {
  const std::string ranks = summary.measured_ranks < usage.shape.ranks
                                ? fmt::format("only {} of {} ranks", summary.measured_ranks, usage.shape.ranks)
                                : count_of(summary.measured_ranks, "rank");
  return fmt::format("{} ({}): {} over {}{}", examined.name, name_of(view.state), ranks, seconds_text(summary.seconds),
                     coverage_text(view, usage.stored));
}

}  // namespace

int show_usage(const Invocation& invocation, const std::string& run, std::optional<int> task,
               const std::string* svg_file) {
  const Subject subject(invocation, run);
  const JobRequest& request = subject.request.job;
  refuse_batch_script(subject.record);
  const RunView view = inquire(subject.index, subject.record);
  const Examined examined = examine(view, task, [](const StatusFile& file) {
    return file.running || !file.steps.empty() || file.used.peak_memory_kib > 0;
  });
  const auto usage =
      usage_of(view, examined.directory, examined.file,
               request.was_asked("findings-after") ? std::optional(request.output.findings_seconds) : std::nullopt);
  if (!usage) throw nothing_measured(view, examined);
  UsageSummary summary = summarize(usage->stored.use, usage->shape);
  summary.slow_nodes = history_of(view.record).slow_nodes(view);
  UnseenUse unseen;
  if (history_of(view.record).has_one_log(view.record))
    unseen = inner_runs_of(subject.index, view.record).unseen_use(view.record);
  summary.cpu_seconds += unseen.cpu_seconds;
  if (unseen.peak_memory_kib > 0)
    summary.largest_process_kib = std::fmax(summary.largest_process_kib, static_cast<double>(unseen.peak_memory_kib));
  const std::string heading = usage_heading(view, examined, *usage, summary);
  if (svg_file != nullptr)
    from_origin("--svg", [&] { sys::write_output(*svg_file, charts_svg(heading, summary.charts)); });
  log::result(request.output.json ? usage_json(view, usage->stored.step, summary, usage->findings)
                                  : heading + "\n" + unseen_text(unseen, summary) + usage_report_text(summary, *usage));
  return 0;
}

int show_stacks(const Invocation& invocation, const std::string& run, std::optional<int> task) {
  constexpr double start_seconds = 3;  // A step is announced only once it has lasted a moment.
  const Subject subject(invocation, run);
  if (subject.request.job.was_typed("json")) throw Error("launch stacks has no --json", "leave it out");
  refuse_batch_script(subject.record);
  const RunView view = inquire(subject.index, subject.record);
  if (view.outcome)
    throw Error(fmt::format("{} {}", run_name(view.record), outcome_text(*view.outcome)),
                "only a live run has stacks; --idle-limit keeps those of a run that hangs", exit_status::failed);
  Examined examined = examine(view, task, [](const StatusFile& file) { return file.running && !file.status; });
  for (const double end = sys::steady_seconds() + start_seconds;
       view.state == State::running && !examined.file.running && sys::steady_seconds() < end;) {
    sys::wait_to_read({}, 0.2);
    examined.file = read_status_file(examined.directory);
  }
  if (!examined.file.running || examined.file.status || view.state == State::pending)
    throw Error(fmt::format("no rank of {} is running", examined.name), "launch status shows what it is doing",
                exit_status::failed);
  StackRequest request(examined.directory, *examined.file.running);
  if (const double wait = stack_poll_seconds(examined.file.running->ranks); wait > 5)
    log::note(fmt::format("so many ranks take about {} to answer", seconds_text(wait)));
  while (!request.is_done()) sys::wait_to_read({}, 0.1);
  log::result(request.text());
  return 0;
}

}  // namespace launch
