#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "model/job_request.hpp"
#include "model/tasks.hpp"

/// What `launch tune` tries, and what came of it.
namespace launch {

/// Stands in place of SPEC in the recipe of a tuning run.
constexpr const char* tune_word = "tune";

/// One way to run the program.
struct Candidate {
  int nodes = 1;
  int ranks = 1;
  bool pins_threads = false;
  int threads_per_core = 0;
  TaskValues values;  ///< One for each axis of --grid.

  std::string spec() const;
  /// Those in which it differs from what the user asked for.
  Words options() const;
  /// Its SPEC, options and values.
  std::string label() const;

  friend bool operator==(const Candidate&, const Candidate&) = default;
};

enum class TrialKind {
  measured,
  warm_up,
  cut,  ///< It was far behind, so its figure is only the time that it had run; with a metric, 0.
  failed,
};

struct Trial {
  int candidate = 0;
  TrialKind kind = TrialKind::measured;
  double figure = 0;
  double seconds = 0;
  int status = 0;  ///< These two are for one that failed.
  std::string reason;

  friend bool operator==(const Trial&, const Trial&) = default;
};

/// What a result holds for.
struct TuningKey {
  std::string program, platform, node_type;
  int cpus = 0;  ///< For each node of the user's allocation, which may be a part of it; 0 for whole nodes.

  friend bool operator==(const TuningKey&, const TuningKey&) = default;
};

enum class TuningEnd { none, settled, budget, stopped };

const Words& names_of(TuningEnd);

struct Tuning {
  TuningKey key;
  std::int64_t began_microseconds = 0;  ///< Since the epoch.
  Words program;                        ///< With its arguments, as they were typed.
  Words given;                          ///< The user's own placement options, as they would be typed.
  std::string metric;                   ///< Empty where the figure is the time.
  bool maximize = false;
  std::vector<Candidate> candidates;  ///< By nodes. The first for each count is what the others are compared with.
  std::vector<Trial> trials;          ///< In the order in which they ran.
  TuningEnd end = TuningEnd::none;

  friend bool operator==(const Tuning&, const Tuning&) = default;
};

/// All but the warm-up.
int count_trials(const Tuning& tuning);

/// To three digits or more, with a unit if it is a time.
std::string figure_text(const Tuning& tuning, double figure);

/// The most that a tuning run can take.
struct TuningCost {
  int budget_seconds = 0;
  int most_seconds = 0;
  int nodes = 1;

  double node_hours() const { return most_seconds / 3600.0 * nodes; }
};

/// In the run's directory. Each candidate's latest output is in trials_directory/NUMBER, counted from 1.
constexpr const char* tuning_file = "tuning";
constexpr const char* trials_directory = "trials";

/// The file grows by one trial_line for each trial, and at last by an end_line.
std::string tuning_text(const Tuning& tuning);
std::string trial_line(const Trial& trial);
std::string end_line(TuningEnd end);

/// Leaves out a last line that is not whole. Throws Error for a damaged file, or one of a later format.
Tuning parse_tuning(std::string_view text);

}  // namespace launch
