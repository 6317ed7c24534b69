#include "runs/whole_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "drive/run_files.hpp"
#include "drive/step_files.hpp"
#include "runs/history.hpp"
#include "sys/shared_files.hpp"

namespace launch {
namespace {

/// One that was killed with the job around it has stored no outcome.
Outcome figures_of_inner_run(const Record& record) {
  if (record.outcome) return *record.outcome;
  return judge(with_killed_steps(record.directory, read_status_file(record.directory)), std::nullopt);
}

void add_unseen_use(Outcome& outcome, const UnseenUse& unseen) {
  Usage& usage = outcome.usage;
  const bool was_measured = usage.cpu_seconds > 0;
  if (outcome.is_accounted || !was_measured) return;
  usage.cpu_seconds = known_or(usage.cpu_seconds + unseen.cpu_seconds, 0);
  usage.peak_memory_kib = std::max(usage.peak_memory_kib, unseen.peak_memory_kib);
}

}  // namespace

void InnerRuns::add(const Record& record) {
  // A job that was submitted from inside another has nodes of its own.
  const bool is_step = !record.batch && !record.allocation.empty();
  if (is_step && !record.outer_directory.empty()) by_outer_directory_.emplace(record.outer_directory, record);
  if (is_step && record.outcome && record.outcome->status != 0)
    failed_by_allocation_.emplace(record.allocation, record);
}

std::string InnerRuns::failed_step_text(const Record& script) const {
  const Record* first = nullptr;
  const auto [begin, end] = failed_by_allocation_.equal_range(script.job.id);
  for (auto entry = begin; entry != end; ++entry) {
    const Record& step = entry->second;
    if (step.key > script.key && (first == nullptr || step.key < first->key)) first = &step;
  }
  if (first == nullptr) return "";
  return fmt::format("its launch of {}, {}, had status {}", in_quotes(first->name), run_name(*first),
                     first->outcome->status);
}

UnseenUse InnerRuns::unseen_use(const Record& outer) const {
  UnseenUse unseen;
  if (history_of(outer).has_unmeasured_ranks(outer)) unseen.cpu_seconds = unknown_figure;
  const auto [first, end] = by_outer_directory_.equal_range(outer.directory);
  for (auto entry = first; entry != end; ++entry) {
    const Record& inner = entry->second;
    // The directory may have been that of an earlier run, which was removed.
    if (inner.key <= outer.key) continue;
    const Outcome figures = figures_of_inner_run(inner);
    const UnseenUse deeper = unseen_use(inner);
    unseen.runs += 1 + deeper.runs;
    unseen.cpu_seconds += figures.remote_cpu_seconds + deeper.cpu_seconds;
    unseen.peak_memory_kib = std::max({unseen.peak_memory_kib, figures.usage.peak_memory_kib, deeper.peak_memory_kib});
    const bool was_unmeasured = figures.usage.elapsed_seconds > 0 && figures.usage.peak_memory_kib == 0;
    if (was_unmeasured) unseen.cpu_seconds = unknown_figure;
  }
  return unseen;
}

InnerRuns inner_runs_of(const RunIndex& index, const Record& outer) {
  InnerRuns inner;
  // Without a scheduler, the kernel has counted them as the run's own processes.
  if (outer.scheduler.empty()) return inner;
  for (const auto& record : index.later_than(outer)) inner.add(record);
  return inner;
}

void complete_outcome(RunView& view, const InnerRuns& inner) {
  if (!view.outcome) return;
  add_unseen_use(*view.outcome, inner.unseen_use(view.record));
  view.outcome->detail = history_of(view.record).explain(view.record, *view.outcome);
  const std::string step = history_of(view.record).has_own_account() ? "" : inner.failed_step_text(view.record);
  if (!step.empty()) view.outcome->detail += (view.outcome->detail.empty() ? "" : "; ") + step;
}

}  // namespace launch
