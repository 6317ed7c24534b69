#include "work/farm/task_reports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/shared_files.hpp"
#include "work/farm/journal.hpp"
#include "work/farm/slow_nodes.hpp"
#include "work/farm/task_list.hpp"

namespace launch {
namespace {

std::string state_name(Ledger::State state, bool is_live) {
  if (state == Ledger::waiting) return is_live ? name_of(State::pending) : "unfinished";
  return name_of(state == Ledger::running  ? State::running
                 : state == Ledger::failed ? State::failed
                                           : State::succeeded);
}

/// The figures of some tasks that follow each other. A window at a time keeps the memory bounded.
class TaskWindow {
 public:
  static constexpr int size = 1'000'000;

  TaskWindow(const RunView& view, const Farm& farm, int first, const Metric* metric)
      : first_(first),
        metric_(metric),
        figures_(std::min(size, farm.count() - first + 1)),
        output_ends_(metric == nullptr ? 0 : figures_.size()),
        ledger_(read_ledger(view.record.directory, farm, !view.outcome,
                            [this](const TaskEvent& event, const std::string& journal) { add(event, journal); })) {}

  const Ledger& ledger() const { return ledger_; }

  void describe(TaskRow& row) {
    const Figures& own = figures_[row.task - first_];
    row.tries = ledger_.tries(row.task);
    row.host = base_name(journals_[own.journal]);
    if (metric_ != nullptr) score(row, journals_[own.journal]);
    if (ledger_.state(row.task) <= Ledger::running) return;
    row.status = ledger_.status(row.task);
    row.seconds = static_cast<double>(own.milliseconds) / 1000;
    row.peak_memory_kib = own.peak_memory_kib;
  }

 private:
  struct Figures {
    std::int64_t milliseconds = 0;
    std::int64_t peak_memory_kib = 0;
    int journal = 0;
    int weight = 0;  ///< The try that has decided a task counts, whichever journal is read first.
  };

  void score(TaskRow& row, const std::string& journal) {
    MetricSearch search(*metric_);
    const bool is_whole = output_.read(journal, output_ends_[row.task - first_],
                                       [&](int stream, std::string_view bytes) { search.add(stream, bytes); });
    row.is_scored = true;
    if (is_whole) row.metric = search.finish();
  }

  void add(const TaskEvent& event, const std::string& journal) {
    if (event.task < first_ || event.task - first_ >= size_of(figures_)) return;
    int weight = event.kind == TaskEvent::ended ? 1 : 0;
    if (event.is_success()) weight = 2;
    if (event.kind == TaskEvent::upheld) weight = 3;
    if (weight < figures_[event.task - first_].weight) return;
    if (journal != journals_.back()) journals_.push_back(journal);
    if (metric_ != nullptr) output_ends_[event.task - first_] = event.output_end;
    figures_[event.task - first_] = {event.milliseconds, event.peak_memory_kib, size_of(journals_) - 1, weight};
  }

  int first_;
  const Metric* metric_;
  std::vector<Figures> figures_;
  std::vector<std::int64_t> output_ends_;
  Words journals_ = {""};
  OutputReader output_;
  Ledger ledger_;
};

/// Prints the output of one task, or of each that failed, from the workers' files.
class LogPrinter {
 public:
  LogPrinter(const RunView& view, const LogChoice& choice, Relay& relay)
      : view_(view),
        wanted_(choice.task),
        last_lines_(choice.last_lines),
        relay_(relay),
        farm_(read_farm(view.record.directory)),
        ledger_(read_ledger(view.record.directory, farm_, !view.outcome)) {}

  void run() {
    if (wanted_) check_wanted(*wanted_);
    const std::string& directory = view_.record.directory;
    read_ledger(directory, farm_, !view_.outcome,
                [this](const TaskEvent& event, const std::string& journal) { add(event, journal); });
    each_task(directory, farm_, [this](int task, std::string_view line, std::int64_t /*offset*/) {
      if (!tries_.contains(task) || relay_.failure() != 0) return;
      if (!wanted_) print_heading(task, line);
      print_tries(task);
    });
  }

 private:
  struct Try {
    int journal = 0;
    std::int64_t output_end = 0;
    bool is_last = false;
  };

  void check_wanted(int task) const {
    const std::string fact = fmt::format("--task {}: {} has no such task", task, run_name(view_.record));
    if (task > ledger_.size()) throw Error(fact, fmt::format("its tasks are 1 to {}", ledger_.size()));
    if (ledger_.state(task) == Ledger::skipped) throw Error(fact, "it succeeded in the run that this one repeats");
  }

  bool is_wanted(int task) const {
    if (wanted_) return task == wanted_;
    return ledger_.state(task) == Ledger::failed || (view_.outcome && ledger_.state(task) == Ledger::waiting);
  }

  void add(const TaskEvent& event, const std::string& journal) {
    if (!is_wanted(event.task)) return;
    if (journals_.empty() || journals_.back() != journal) journals_.push_back(journal);
    if (event.kind == TaskEvent::started || !tries_.contains(event.task)) tries_.emplace(event.task, Try{});
    Try& latest = std::prev(tries_.upper_bound(event.task))->second;
    // The end of a try on a lost node says nothing of its output.
    latest = {size_of(journals_) - 1, std::max(latest.output_end, event.output_end), event.kind == TaskEvent::ended};
  }

  void print(std::string_view bytes) {
    relay_.write(1, bytes);
    ends_line_ = bytes.ends_with('\n');
  }

  void print_heading(int task, std::string_view line) {
    std::string state = "unfinished";
    if (ledger_.state(task) == Ledger::failed) state = fmt::format("status {}", ledger_.status(task));
    print(fmt::format("{}==> task {}, {}, {} <==\n", ends_line_ ? "" : "\n", task, task_label(farm_.values(task, line)),
                      state));
  }

  void print_tries(int task) {
    if (!last_lines_) return read_tries(task, INT64_MAX, [this](std::string_view bytes) { print(bytes); });
    std::string end;
    read_tries(task, most_tail_bytes(*last_lines_), [&](std::string_view bytes) { end += bytes; });
    if (const std::string_view lines = last_lines(end, *last_lines_); !lines.empty()) print(lines);
  }

  /// Passes on at least the last `bytes_each` of each try.
  void read_tries(int task, std::int64_t bytes_each, const std::function<void(std::string_view)>& take) {
    const auto take_piece = [&](int /*stream*/, std::string_view bytes) { take(bytes); };
    std::vector<Try> tries;
    for (auto one = tries_.lower_bound(task); one != tries_.upper_bound(task); ++one) tries.push_back(one->second);
    // They are read node by node.
    std::stable_partition(tries.begin(), tries.end(), [](const Try& one) { return !one.is_last; });
    for (const Try& one : tries) {
      const std::string& journal = journals_[one.journal];
      if (output_.read(journal, one.output_end, take_piece, bytes_each)) continue;
      throw Error(fmt::format("the output of task {} cannot be read from {}.out", task, journal),
                  "the file is damaged or gone; launch logs may still have that output", exit_status::failed);
    }
  }

  const RunView& view_;
  std::optional<int> wanted_;
  std::optional<int> last_lines_;
  Relay& relay_;
  const Farm farm_;
  const Ledger ledger_;
  Words journals_;
  std::multimap<int, Try> tries_;
  OutputReader output_;
  bool ends_line_ = true;
};

}  // namespace

std::optional<TaskCounts> task_progress(const Record& record) {
  const std::string path = fmt::format("{}/{}", record.directory, farm_file::progress);
  sys::forget_lookup(path);
  return parse_progress(sys::read_line(path));
}

TaskSummary summarize_tasks(const RunView& view, int most_failures) {
  const Farm farm = read_farm(view.record.directory);
  const Ledger ledger = read_ledger(view.record.directory, farm, !view.outcome && view.state != State::pending);
  TaskSummary summary{ledger.counts()};
  if (!view.outcome) summary.counts.seconds_left = task_progress(view.record).value_or(TaskCounts{}).seconds_left;
  if (summary.counts.failed == 0 || most_failures == 0) return summary;
  each_task(view.record.directory, farm, [&](int task, std::string_view line, std::int64_t /*offset*/) {
    if (ledger.state(task) == Ledger::failed && size_of(summary.failures) < most_failures)
      summary.failures.push_back({.task = task, .values = farm.values(task, line), .status = ledger.status(task)});
  });
  return summary;
}

void each_task_row(const RunView& view, const Metric* metric, const std::function<void(const TaskRow&)>& take) {
  const Farm farm = read_farm(view.record.directory);
  std::optional<TaskWindow> window;
  each_task(view.record.directory, farm, [&](int task, std::string_view line, std::int64_t /*offset*/) {
    if ((task - 1) % TaskWindow::size == 0) window.emplace(view, farm, task, metric);
    const Ledger::State state = window->ledger().state(task);
    if (state == Ledger::skipped) return;
    TaskRow row{task, farm.values(task, line), state_name(state, !view.outcome)};
    window->describe(row);
    take(row);
  });
}

void print_farm_logs(const RunView& view, const LogChoice& choice, Relay& relay) {
  if (choice.task == 0) throw Error("--task 0: tasks are numbered from 1", "launch status --csv lists them");
  LogPrinter(view, choice, relay).run();
}

std::optional<std::string> tasks_to_skip(const Record& record) {
  const Ledger ledger = read_ledger(record.directory, read_farm(record.directory), false);
  if (ledger.counts().succeeded == ledger.counts().total) return std::nullopt;
  return ledger.finished_ranges();
}

std::vector<SlowNode> slow_nodes_of(const RunView& view) {
  const Farm farm = read_farm(view.record.directory);
  if (farm.queues == 1) return {};
  std::vector<TimedTask> tasks;
  Words hosts;
  std::map<std::string, int> places;
  read_ledger(view.record.directory, farm, !view.outcome, [&](const TaskEvent& event, const std::string& journal) {
    if (!event.is_success() || event.task > TaskWindow::size) return;
    const auto [place, is_new] = places.try_emplace(base_name(journal), size_of(hosts));
    if (is_new) hosts.push_back(place->first);
    tasks.push_back({event.task, place->second, static_cast<float>(event.milliseconds) / 1000});
  });
  return find_slow_nodes(std::move(tasks), hosts);
}

}  // namespace launch
