#pragma once

#include "model/job_request.hpp"
#include "model/run_shape.hpp"
#include "model/state.hpp"
#include "usage/measures.hpp"

/// What a run wasted, and what to change. docs/usage.md gives each rule.
namespace launch {

enum class FindingKind {
  idle_cores,
  crowded_cores,
  idle_gpu,
  imbalance,
  remote_memory,
  memory_near_limit,
  memory_unused
};

const Words& names_of(FindingKind);

/// A change to a run's command.
struct Correction {
  std::string spec;  ///< Empty to keep it.
  /// Each takes the place of the recorded setting, and an empty value only removes that. "env" adds to it.
  std::vector<std::pair<std::string, std::string>> settings;

  bool empty() const { return spec.empty() && settings.empty(); }
};

struct Finding {
  FindingKind kind = FindingKind::idle_cores;
  std::string evidence;
  std::string advice;
  Correction correction;  ///< Empty where no option of ours would help.
  double node_hours = 0;  ///< The most that following the advice would save.
  std::string command;    ///< The run's own with the correction, once the caller has made it.
};

/// How many its SPEC starts; 0 where it has none, or does not say.
int ranks_of(const Correction& correction);

/// A program that failed or hung did not behave as it is meant to, so only its memory is judged.
bool is_typical(State state, bool may_have_hung);

/// The worst comes first. `state` is the run's, and `may_have_hung` says that it ended after a long silence.
std::vector<Finding> find_waste(const StepUse& use, const RunShape& shape, State state, bool may_have_hung);

}  // namespace launch
