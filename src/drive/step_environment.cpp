#include "drive/step_environment.hpp"

#include "adapters/scheduler/scheduler.hpp"
#include "drive/lookups.hpp"
#include "drive/start_choice.hpp"
#include "sys/host.hpp"
#include "sys/process.hpp"

namespace launch {
namespace {

std::string value_in_seat(Lookup lookup, const Job& job, int group, const Environment& environment) {
  if (lookup == Lookup::first_host && job.seating.node_groups > 1) {
    const std::vector<Host> hosts = hosts_from(job, job.seating.first_node(group));
    if (!hosts.empty()) return hosts.front().name;
  }
  return look_up(lookup, environment);
}

void set_job_variables(const JobVariables& variables, const Blanks& blanks) {
  const Environment before = sys::current_environment();
  EnvironmentChanges changes;
  for (const auto& [name, value] : variables.defaults) {
    if (!before.contains(name)) changes.set[name] = value;
  }
  for (const auto& [name, value] : variables.exports) changes.set[name] = blanks.fill(value);
  sys::change_environment(changes);
}

}  // namespace

void enter_job(const Job& job, const Blanks& blanks) {
  // After a set-up, the directory is whatever that left.
  if (job.shell.empty()) {
    sys::enter_directory(job.working_directory);
  }
  sys::change_environment({.unset = job.variables.unset});
  if (job.is_submitted() && job.layouts.front().has_ranks) {
    sys::change_environment({.unset = scheduler_named(job.scheduler).traits.variables_against_steps});
  }
  set_job_variables(job.variables, blanks);
}

LookedUpVariables::LookedUpVariables(const Job& job, int group)
    : job_(job), group_(group), ours_(job.variables.looked_up) {
  if (ours_.empty()) return;
  const Environment environment = sys::current_environment();
  std::erase_if(ours_, [&](const auto& entry) { return !value_of(environment, entry.first).empty(); });
}

void LookedUpVariables::set(const std::string& first_host) const {
  for (const auto& [name, lookup] : ours_) {
    const bool is_picked = lookup == Lookup::first_host && !first_host.empty();
    const std::string value = is_picked ? first_host : value_in_seat(lookup, job_, group_, sys::current_environment());
    if (!value.empty()) sys::change_environment({{{name, value}}, {}});
  }
}

}  // namespace launch
