// The verbs about many runs.
#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "base/table.hpp"
#include "base/units.hpp"
#include "cli/log.hpp"
#include "cli/verbs.hpp"
#include "runs/inquiry.hpp"
#include "runs/run_directory.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

/// Oldest first.
std::vector<RunView> views_of(const RunIndex& index, std::vector<Record> records, Words warnings) {
  std::reverse(records.begin(), records.end());
  std::vector<RunView> views = inquire_all(index, std::move(records));
  for (const auto& view : views) {
    const std::string& complaint = view.scheduler_answered || view.outcome ? view.complaint : view.reason;
    if (!complaint.empty() && !contains(warnings, complaint)) warnings.push_back(complaint);
  }
  log::warnings(warnings);
  return views;
}

void keep_those_from_here(std::vector<Record>& records) {
  const std::string here = sys::current_directory();
  std::map<std::string, std::string> real;
  std::erase_if(records, [&](const Record& record) {
    // The first release did not record it, and by default put the run's directory below it.
    const std::string& directory = record.working_directory.empty() ? record.directory : record.working_directory;
    if (!real.contains(directory)) real[directory] = sys::real_path(directory);
    return !(real[directory] + "/").starts_with(here == "/" ? here : here + "/");
  });
}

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
          record.platform,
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

}  // namespace

int list_runs(const Invocation& invocation, const ListFilter& filter) {
  const Configuration config = configure(invocation, false);
  const RunIndex index(config.environment);
  const bool by_state = filter.failed || filter.running;
  Words warnings;
  std::vector<Record> records = index.latest(by_state || filter.here ? INT_MAX : filter.last, warnings);
  const bool has_any = !records.empty();
  if (filter.here) keep_those_from_here(records);
  std::vector<RunView> views = views_of(index, std::move(records), warnings);
  std::erase_if(views, [&](const RunView& view) {
    return by_state && (view.outcome ? !filter.failed || view.outcome->status == 0 : !filter.running);
  });
  views.erase(views.begin(), views.end() - std::min(filter.last, size_of(views)));
  if (config.request.output.json) {
    log::result(list_json(views));
  } else if (views.empty()) {
    log::note(has_any ? "no run fits those options" : "no run has been started yet");
  } else {
    log::result(list_text(views));
  }
  return 0;
}

int clean(const Invocation& invocation, const std::string* older_than) {
  if (older_than == nullptr)
    throw Error("launch clean needs --older-than", "give an age, as in: launch clean --older-than 30d");
  if (fraction(trim(*older_than)))
    throw Error(fmt::format("--older-than: {} has no unit", in_quotes(*older_than)),
                fmt::format("write {0}d, {0}h or {0}m", trim(*older_than)));
  const std::int64_t limit =
      sys::now_seconds() - from_origin("--older-than", [&] { return parse_seconds(*older_than); });
  const Configuration config = configure(invocation, false);
  const bool only_lists = config.request.output.dry_run;
  const RunIndex index(config.environment);
  Words warnings;
  std::vector<Record> records = index.latest(INT_MAX, warnings);
  std::erase_if(records, [&](const Record& record) { return record.created > limit; });
  int runs = 0;
  for (const auto& view : views_of(index, std::move(records), warnings)) {
    const Record& record = view.record;
    // A scheduler that does not answer may yet start the job again.
    if (!view.outcome || !view.scheduler_answered || sys::modified_seconds(record.directory + "/status") > limit)
      continue;
    ++runs;
    for (const auto& path : remove_run_files(record, only_lists)) {
      if (only_lists) log::result(path + "\n");
    }
    if (only_lists) continue;
    index.forget(record);
    if (sys::exists(record.directory)) log::note(record.directory + " stays, since it has other files");
  }
  log::note(fmt::format("{} {}", only_lists ? "would remove" : "removed", count_of(runs, "run")));
  return 0;
}

}  // namespace launch
