#include "cli/reporting.hpp"

#include <fmt/core.h>

#include <memory>

#include "base/units.hpp"
#include "runs/run_directory.hpp"
#include "runs/scoring.hpp"
#include "snapshot/results_list.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "usage/report/run_usage.hpp"

namespace launch {
namespace {

class Progress {
 public:
  void show(const RunView& view) {
    const bool counts_tasks = view.task_counts && view.state == State::running;
    if (counts_tasks && !is_live_ && !view.record.batch) return;
    const std::string text = counts_tasks && is_live_
                                 ? counts_text(*view.task_counts, true)
                                 : fmt::format("{} is {}", run_name(view.record), progress_text(view));
    if (!is_live_) {
      if (text != std::exchange(last_, text)) log::note(text);
      return;
    }
    // The live line would tear a line of output that is only half there.
    if (has_output_ && view.state == State::running) return;
    const double since = view.state == State::running && view.status_file.started > 0
                             ? view.status_file.started
                             : static_cast<double>(view.record.created);
    const std::int64_t elapsed = std::max<std::int64_t>(0, sys::now_seconds() - static_cast<std::int64_t>(since));
    const std::string line = fmt::format("launch: [{}] {}", format_duration(elapsed), text);
    if (line != std::exchange(last_, line)) log::live_line(line);
  }

  void make_room(bool ends_line) {
    log::clear_live_line();
    last_ = is_live_ ? "" : last_;
    has_output_ = !ends_line;
  }

 private:
  bool is_live_ = sys::is_terminal(2) && value_of(sys::current_environment(), "TERM") != "dumb";
  bool has_output_ = false;
  std::string last_;
};

int say_how_to_come_back(const Followed& followed) {
  const Record& record = followed.view.record;
  const std::string advice = fmt::format(
      "no longer following {0}, which goes on\n  come back:  launch logs --follow {1}\n  or end it:  launch cancel {1}",
      run_name(record), run_word(record));
  // In: launch ... 2>&1 | tee log, the same key has ended tee.
  if (followed.by_key && !sys::is_terminal(2)) {
    sys::write_all(sys::open_to_write("/dev/tty").get(), fmt::format("launch: warning: {}\n", advice));
  }
  log::warning(advice);
  return exit_status::signal_base + followed.signal;
}

std::string closing_line(const RunView& view) {
  std::string line = fmt::format("{} {}", run_name(view.record), outcome_text(*view.outcome));
  const std::string usage = usage_text(view.outcome->usage, view.record.cores);
  if (!usage.empty()) line += " [" + usage + "]";
  // The driver's last counts may be old, if it was killed.
  const auto counts = view.status_file.status ? history_of(view.record).progress(view.record) : std::nullopt;
  if (counts) line += "; tasks: " + counts_text(*counts, false);
  for (const BadNode& node : view.bad_nodes()) line += "; set aside: " + bad_node_text(node);
  return line;
}

std::string lines_about_files(const RunView& view) {
  const History& history = history_of(view.record);
  std::string text = history.output_place(view);
  if (!text.empty()) text.insert(0, "; ");
  return view.outcome->status == 0 ? text : text + history.way_forward(view);
}

/// The status to give is the run's, whatever goes wrong here.
std::string best_rows(const RunView& view) {
  try {
    const std::optional<Scoring> scoring = scoring_of(view.record);
    return scoring ? best_rows_text(view, *scoring) : "";
  } catch (const Error& error) {
    log::warning(error.what());
    return "";
  }
}

int show_id(const Record& record) {
  // The rest of a chain learns from this id that the job never started, as it would have from the scheduler.
  if (record.outcome) log::warning(fmt::format("{} {}", run_name(record), outcome_text(*record.outcome)));
  from_origin(run_name(record) + " is submitted", [&] { log::result(record.job.id + "\n"); });
  return 0;
}

}  // namespace

RunObserver terminal_observer() {
  const auto progress = std::make_shared<Progress>();
  return {.warn = [](const std::string& text) { log::warning(text); },
          .note = [](const std::string& text) { log::note(text); },
          .progress = [progress](const RunView& view) { progress->show(view); },
          .before_output = [progress](std::string_view bytes) { progress->make_room(bytes.ends_with('\n')); }};
}

int conclude(const Followed& followed, bool may_tidy) {
  log::clear_live_line();
  if (!followed.view.outcome) return say_how_to_come_back(followed);
  const RunView& view = followed.view;
  const std::string table = history_of(view.record).results_table(view) + best_rows(view);
  if (!table.empty()) log::note("results\n" + std::string(trim(table)));

  const ClosingFinding finding = worst_finding(view);
  std::string line = closing_line(view);
  const std::string about_files = lines_about_files(view);
  const std::string about_results = view.record.snapshot.empty() ? "" : results_remark(view.record.snapshot);
  const bool has_files = !may_tidy || !tidy_up(view);
  line += about_results;
  if (has_files) line += about_files;
  line += finding.text;
  if (has_files && finding.lacks_command) line += "\n  more: launch usage " + run_word(view.record);

  if (view.outcome->status != 0) {
    log::error(line);
  } else if (!about_results.empty()) {
    log::warning(line);
  } else {
    log::note(line);
  }
  return view.outcome->status;
}

void announce(const Request& request) {
  if (request.job.output.quiet) log::be_quiet();
  log::warnings(request.warnings);
  for (const auto& note : request.notes) log::note(note);
}

Request read_request(const Invocation& invocation, bool needs_platform) {
  Request request = make_request(invocation, needs_platform);
  announce(request);
  return request;
}

int show(RunResult result) {
  log::clear_live_line();
  if (result.left_running) return show_id(*result.left_running);
  try {
    if (!result.output.empty()) log::result(result.output);
  } catch (const Error& error) {
    result.status = error.status();
    result.fault = error;
  }
  if (result.fault) log::error(*result.fault);
  const int status = result.followed ? conclude(*result.followed, result.status == 0) : 0;
  return status != 0 ? status : result.status;
}

}  // namespace launch
