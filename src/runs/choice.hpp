#pragma once

#include "record/record.hpp"
#include "runs/index.hpp"

/// Which runs a verb means.
namespace launch {

struct ChosenRuns {
  std::vector<RunView> views;  ///< Oldest first.
  bool has_any = false;        ///< There are runs, whether or not one was chosen.
  Words warnings;
  /// Where a scheduler had to be asked: the longest that a site wants between two questions.
  std::optional<int> min_poll_seconds;
};

struct ListFilter {
  int last = 0;
  bool failed = false;
  bool running = false;
  bool here = false;  ///< Started in or below our working directory.
};

/// `sent` are the runs on other machines, as last heard of.
ChosenRuns choose_runs(const RunIndex& index, const ListFilter& filter, std::vector<RunView> sent = {});

/// Those that are sure to have ended by that time, in seconds since the epoch.
ChosenRuns runs_ended_by(const RunIndex& index, std::int64_t limit);

/// `found` is what the word `run` usually stands for. A name stands for its latest run, but the live one is meant here.
/// Throws Error where there is doubt which.
Record live_run_meant(const RunIndex& index, const Record& found, const std::string& run);

}  // namespace launch
