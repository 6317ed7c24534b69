#include "runs/choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <map>

#include "base/paths.hpp"
#include "runs/inquiry.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"

namespace launch {
namespace {

/// Oldest first.
std::vector<RunView> views_of(const RunIndex& index, std::vector<Record> records, Words& warnings) {
  std::reverse(records.begin(), records.end());
  std::vector<RunView> views = inquire_all(index, std::move(records));
  for (const auto& view : views) {
    const std::string& complaint = view.scheduler_answered || view.outcome ? view.complaint : view.reason;
    if (!complaint.empty() && !contains(warnings, complaint)) warnings.push_back(complaint);
  }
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

bool has_wanted_state(const RunView& view, const ListFilter& filter) {
  if (!filter.failed && !filter.running) return true;
  return view.outcome ? filter.failed && view.outcome->status != 0 : filter.running;
}

}  // namespace

ChosenRuns choose_runs(const RunIndex& index, const ListFilter& filter, std::vector<RunView> sent) {
  ChosenRuns chosen;
  const bool needs_all = filter.failed || filter.running || filter.here;
  std::vector<Record> records = index.latest(needs_all ? INT_MAX : filter.last, chosen.warnings);
  chosen.has_any = !records.empty() || !sent.empty();
  if (filter.here) keep_those_from_here(records);
  for (const Record& record : records) {
    if (record.batch && !record.outcome) {
      chosen.min_poll_seconds = std::max(chosen.min_poll_seconds.value_or(0), record.min_poll_seconds);
    }
  }
  std::vector<RunView>& views = chosen.views = views_of(index, std::move(records), chosen.warnings);
  for (RunView& view : sent) {
    if (filter.here && !is_within(view.record.working_directory, sys::current_directory())) continue;
    const auto is_earlier = [&](const RunView& other) { return other.record.key < view.record.key; };
    views.insert(std::partition_point(views.begin(), views.end(), is_earlier), std::move(view));
  }
  std::erase_if(views, [&](const RunView& view) { return !has_wanted_state(view, filter); });
  views.erase(views.begin(), views.end() - std::min(filter.last, size_of(views)));
  return chosen;
}

ChosenRuns runs_ended_by(const RunIndex& index, std::int64_t limit) {
  ChosenRuns chosen;
  std::vector<Record> records = index.latest(INT_MAX, chosen.warnings);
  chosen.has_any = !records.empty();
  std::erase_if(records, [&](const Record& record) { return record.created > limit; });
  chosen.views = views_of(index, std::move(records), chosen.warnings);
  std::erase_if(chosen.views, [&](const RunView& view) {
    // A scheduler that does not answer may yet start the job again.
    return !view.outcome || !view.scheduler_answered ||
           sys::modified_seconds(view.record.directory + "/status") > limit;
  });
  return chosen;
}

Record live_run_meant(const RunIndex& index, const Record& found, const std::string& run) {
  if (found.name != run || found.job.id == run || sys::absolute_path(run) == found.directory) return found;
  Words warnings;
  std::vector<RunView> live = inquire_all(index, index.named(run, warnings));
  std::erase_if(live, [](const RunView& view) { return view.outcome.has_value(); });
  if (live.size() < 2) return live.empty() ? found : live[0].record;
  Words ids;
  for (const auto& view : live) ids.push_back(run_word(view.record));
  throw Error(fmt::format("{} are called {}, and have not ended", count_of(size_of(live), "run"), in_quotes(run)),
              "name one by its id: " + join(ids, ", "));
}

}  // namespace launch
