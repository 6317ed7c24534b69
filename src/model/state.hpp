#pragma once

#include <string>
#include <string_view>

namespace launch {

/// Of a run, a task or a job, whether we or its scheduler say so.
enum class State {
  pending,
  running,
  succeeded,
  failed,
  cancelled,
  time_limit,
  out_of_memory,
  node_lost,
  preempted,
  not_started,
  stalled,
  unknown
};

inline bool is_final(State state) { return state != State::pending && state != State::running; }

/// As records and JSON spell it: "time limit".
const std::string& name_of(State state);
/// A name that this release does not know gives State::unknown.
State state_named(std::string_view name);

}  // namespace launch
