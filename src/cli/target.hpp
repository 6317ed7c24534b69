#pragma once

#include <optional>
#include <vector>

#include "configuration.hpp"
#include "launch/runtime/legate.hpp"

namespace launch {

/// Where a job goes: everything about the outside world that its plan depends on.
struct Target {
  Request request;  ///< With its runtime chosen.
  Machine machine;
  NodeType type;
  const Scheduler* scheduler = nullptr;
  const Starter* starter = nullptr;       ///< Null where that depends on finding an mpirun.
  const Starter* site_starter = nullptr;  ///< The one that the profile's starter_args are for.
  std::optional<Allocation> allocation;
  std::vector<Host> hosts;  ///< From the user or the allocation, cut to those that the job uses.
  LegateBuild legate;
  Environment environment;
  std::string script;
  Words notes;

  bool submits() const { return scheduler != nullptr && !allocation; }
  /// Every rank runs on this machine.
  bool is_here() const { return scheduler == nullptr && hosts.empty(); }
};

/// The caller's, with --env over it.
Environment job_environment(const Target& target);

/// The CPUs that each of a step's nodes is sure to have; 0 where unknown.
int allocated_cpus(const Allocation& allocation, const Spec& spec);

/// `only_plans` where nothing will run, so that a stand-in topology is allowed and a missing scheduler is no error.
Target find_target(Configuration config, bool only_plans);

}  // namespace launch
