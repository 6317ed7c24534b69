#include "model/state.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace launch {
namespace {

const Words& state_names() {
  static const Words names = {"pending",       "running",   "succeeded", "failed",      "cancelled", "time limit",
                              "out of memory", "node lost", "preempted", "not started", "stalled",   "unknown"};
  return names;
}

}  // namespace

const std::string& name_of(State state) { return state_names().at(static_cast<std::size_t>(state)); }

State state_named(std::string_view name) {
  const Words& names = state_names();
  return static_cast<State>(std::find(names.begin(), names.end() - 1, name) - names.begin());
}

}  // namespace launch
