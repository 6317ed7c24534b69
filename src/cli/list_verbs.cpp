// The verbs about many runs.
#include <fmt/core.h>

#include <algorithm>

#include <climits>
#include <utility>
#include "base/table.hpp"
#include "base/unicode.hpp"
#include "base/units.hpp"
#include "cli/reporting.hpp"
#include "cli/verbs.hpp"
#include "remote/sent_runs.hpp"
#include "runs/run_directory.hpp"
#include "snapshot/results_list.hpp"
#include "snapshot/snapshot.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/log.hpp"
#include "sys/signals.hpp"
#include "sys/terminal.hpp"

namespace launch {
namespace {

std::string elapsed_text(const RunView& view) {
  const StatusFile& file = view.status_file;
  double seconds = 0;
  if (view.outcome) {
    seconds = view.outcome->usage.elapsed_seconds;
  } else if (view.state == State::running && file.started > 0) {
    seconds = file.used_earlier.elapsed_seconds + sys::epoch_seconds() - file.started;
  }
  return seconds > 0 ? format_duration(static_cast<std::int64_t>(seconds)) : "-";
}

Words list_row(const RunView& view, const char* indent) {
  const Record& record = view.record;
  std::string name = record.name;
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return c < ' '; }, '?');
  return {indent + (record.job.id.empty() ? "-" : record.job.id),
          sys::format_time(record.created, "%Y-%m-%d %H:%M"),
          view.host.empty() ? record.platform : "on " + view.host,
          record.spec,
          name_of(view.state),
          view.outcome ? std::to_string(view.outcome->status) : "-",
          elapsed_text(view),
          std::move(name)};
}

/// Of many steps, only those that need a look are listed.
void add_step_rows(std::vector<Words>& rows, const std::vector<const RunView*>& steps) {
  constexpr std::size_t most_listed = 5;
  int hidden = 0;
  for (const RunView* step : steps) {
    const bool is_hidden = steps.size() > most_listed && step->state == State::succeeded;
    hidden += is_hidden ? 1 : 0;
    if (!is_hidden) rows.push_back(list_row(*step, "  "));
  }
  if (hidden > 0) rows.push_back({"  " + count_of(hidden, "step"), "", "", "", name_of(State::succeeded), "0", "", ""});
}

std::string list_text(const std::vector<RunView>& views) {
  std::map<std::pair<std::string_view, std::string_view>, const RunView*> jobs;
  std::map<const RunView*, std::vector<const RunView*>> steps;
  std::vector<const RunView*> top;
  for (const auto& view : views) {
    const Record& record = view.record;
    if (record.batch) jobs[{record.job.id, record.scheduler}] = &view;
    const auto job = record.allocation.empty() ? jobs.end() : jobs.find({record.allocation, record.scheduler});
    (job == jobs.end() ? top : steps[job->second]).push_back(&view);
  }
  std::vector<Words> rows = {{"RUN", "CREATED", "PLATFORM", "SPEC", "STATE", "STATUS", "TIME", "NAME"}};
  for (const RunView* view : top) {
    rows.push_back(list_row(*view, ""));
    if (steps.contains(view)) add_step_rows(rows, steps[view]);
  }
  return table_text(rows);
}

ChosenRuns choose_all_runs(const Environment& environment, const ListFilter& filter) {
  Words warnings;
  std::vector<RunView> sent;
  std::set<std::string> snapshots;
  for (const SentRun& run : SentRuns(environment).all(warnings)) {
    sent.push_back(view_of_sent(run));
    snapshots.insert(run.last.snapshot);
  }
  ChosenRuns chosen = choose_runs(RunIndex(environment), filter, std::move(sent));
  // With a shared home, we have that machine's record of the run too.
  std::erase_if(chosen.views, [&](const RunView& view) { return snapshots.contains(base_name(view.record.snapshot)); });
  append(chosen.warnings, warnings);
  return chosen;
}

/// Their files on the other machine stay. Returns how many there were.
int forget_sent_runs(const Environment& environment, std::int64_t limit, bool only_lists) {
  const SentRuns sent(environment);
  Words warnings;
  std::set<std::string> hosts;
  int count = 0;
  for (const SentRun& run : sent.all(warnings)) {
    if (!run.is_over() || view_of_sent(run).record.created > limit) continue;
    if (!only_lists) sent.forget(run);
    hosts.insert(run.host);
    ++count;
  }
  if (count > 0 && !only_lists) sweep_store(sent.store());
  for (const std::string& host : hosts)
    log::note(fmt::format("the runs' files on {0} stay; add --on {0} to remove those", host));
  return count;
}

/// Draws over the screen from its top. Where not all rows fit, the latest are shown.
void redraw(const std::string& text) {
  const sys::TerminalSize size = sys::terminal_size(1);
  Words lines = split(trim(text), '\n');
  const int room = size.rows > 2 ? size.rows - 1 : INT_MAX;
  if (size_of(lines) > room) lines.erase(lines.begin() + 1, lines.end() - (room - 1));
  std::string screen = "\033[H";
  for (const std::string& line : lines)
    screen.append(first_columns(line, sys::terminal_columns(1) - 1)).append("\033[K\n");
  log::result(screen + "\033[J");
}

}  // namespace

int list_runs(const Invocation& invocation, const ListFilter& filter) {
  const Request request = read_request(invocation, false);
  const auto [views, has_any, warnings, min_poll_seconds] = choose_all_runs(request.environment, filter);
  log::warnings(warnings);
  if (request.job.output.json) {
    log::result(list_json(views));
  } else if (views.empty()) {
    log::note(has_any ? "no run fits those options" : "no run has been started yet");
  } else {
    log::result(list_text(views));
  }
  return 0;
}

int watch_runs(const Invocation& invocation, const ListFilter& filter) {
  constexpr int local_seconds = 1;
  constexpr int scheduler_seconds = 5;
  const Request request = read_request(invocation, false);
  const bool as_json = request.job.output.json;
  const bool draws = !as_json && sys::is_terminal(1) && value_of(request.environment, "TERM") != "dumb";
  std::optional<std::string> shown;
  Words warned;
  while (true) {
    const ChosenRuns chosen = choose_all_runs(request.environment, filter);
    // Elsewhere it is printed again only when a state has changed, and not for the clock.
    std::string states;
    for (const RunView& view : chosen.views) states += view.record.key + name_of(view.state);
    if (draws) {
      redraw(list_text(chosen.views));
    } else if (std::exchange(shown, states) != states) {
      log::result(as_json ? list_json(chosen.views) : list_text(chosen.views) + "\n");
    }
    if (std::exchange(warned, chosen.warnings) != chosen.warnings || draws) log::warnings(chosen.warnings);
    sys::wait_to_read({},
                      chosen.min_poll_seconds ? std::max(scheduler_seconds, *chosen.min_poll_seconds) : local_seconds);
  }
}

int clean(const Invocation& invocation, const std::string* older_than) {
  if (older_than == nullptr)
    throw Error("launch clean needs --older-than", "give an age, as in: launch clean --older-than 30d");
  if (fraction(trim(*older_than)))
    throw Error(fmt::format("--older-than: {} has no unit", in_quotes(*older_than)),
                fmt::format("write {0}d, {0}h or {0}m", trim(*older_than)));
  const std::int64_t limit =
      sys::now_seconds() - from_origin("--older-than", [&] { return parse_seconds(*older_than); });
  const Request request = read_request(invocation, false);
  const bool only_lists = request.job.output.dry_run;
  const RunIndex index(request.environment);
  ChosenRuns old = runs_ended_by(index, limit);
  log::warnings(old.warnings);
  std::erase_if(old.views, [](const RunView& view) {
    if (!has_results_in_workspace(view.record)) return false;
    log::warning(run_name(view.record) + " stays" + results_remark(view.record.snapshot));
    return true;
  });
  std::set<std::string> stores;
  for (const RunView& view : old.views) {
    const Record& record = view.record;
    for (const auto& path : remove_run_files(record, only_lists)) {
      if (only_lists) log::result(path + "\n");
    }
    if (only_lists && !record.snapshot.empty() && sys::exists(record.snapshot)) log::result(record.snapshot + "\n");
    if (only_lists) continue;
    index.forget(record);
    if (!record.snapshot.empty()) {
      remove_snapshot(record.snapshot);
      stores.insert(Store::of_snapshot(record.snapshot).directory());
    }
    if (sys::exists(record.directory)) log::note(record.directory + " stays, since it has other files");
  }
  for (const std::string& store : stores) sweep_store(Store(store));
  const int count = size_of(old.views) + forget_sent_runs(request.environment, limit, only_lists);
  log::note(fmt::format("{} {}", only_lists ? "would remove" : "removed", count_of(count, "run")));
  return 0;
}

}  // namespace launch
