#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adapters/scheduler/scheduler.hpp"
#include "adapters/starter/starter.hpp"
#include "model/site.hpp"
#include "profile/config.hpp"

/// Where we are: the files and the commands of this site, read into plain values.
namespace launch {

/// The user's config, and then the project's, where they exist.
std::vector<Config> read_configs(const Environment& environment, Words& warnings);

/// Where programs keep this user's history; empty where the user has no home.
std::string state_directory(const Environment& environment);

/// A platform before its profile has been read in full.
struct PlatformSource {
  std::string name;
  std::string origin;
  std::string text;    ///< Empty for those that need no profile: local, and one for each scheduler.
  std::string reason;  ///< Why it was detected.
  bool is_built_in = true;
  std::string foreign_scheduler;
};

/// The user's, then the built-in ones, then those without a profile. A name stands once.
std::vector<PlatformSource> known_platforms(const Environment& environment);
/// By name, or by the path of a profile.
PlatformSource find_platform(const std::string& name, const Environment& environment);
PlatformSource detect_platform(const Environment& environment);
/// Without a profile it has no node types: they come from the scheduler or a probe.
Machine load_platform(const PlatformSource& source);

/// The job that we are inside: one of `scheduler`, or of any if that is empty.
std::optional<Allocation> current_allocation(const std::string& scheduler, const Environment& environment);

/// "NAME=ADDRESS,..." for the job's first nodes, where the scheduler's names for them do not resolve; else empty.
std::string host_addresses(const Allocation& job);

/// The cluster that the scheduler's commands go to from here; empty where that is not known.
std::string cluster_name(const Scheduler& scheduler, bool may_ask);

/// The NUMA domains in which this process may use a CPU.
int count_own_domains();

/// Only the files and the input: all that is needed to submit a script that the user wrote.
Site gather_files(const JobRequest& request, Machine machine, Environment environment);

/// Looks up all that the job of `request` depends on.
Site gather_site(const JobRequest& request, Machine machine, Environment environment, Purpose purpose);

}  // namespace launch
