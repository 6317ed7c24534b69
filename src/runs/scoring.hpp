// --metric: the figures that a run's tasks printed. They are read from the output each time, so the pattern can come
// later.

#pragma once

#include <optional>
#include <string>
#include "record/record.hpp"
#include "usage/metric.hpp"

namespace launch {

struct Scoring {
  Metric metric;
  bool maximize = false;
  std::string words;  ///< The run's program and settings, which tell the values that it uses.
};

/// By the run's own settings, with `typed` ones over them. Nothing for a run without tasks, or without --metric.
std::optional<Scoring> scoring_of(const Record& record, const std::vector<SettingText>& typed = {});

/// A table of the best tasks that have succeeded, and a line on those that printed no figure.
std::string best_rows_text(const RunView& view, const Scoring& scoring);

}  // namespace launch
