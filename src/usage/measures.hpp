#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "usage/series.hpp"

/// What the watchers measure, and the lines in which they report it. docs/usage.md defines the figures.
namespace launch {

/// Variables from which libraries take their number of threads.
const Words& thread_variables();

/// One rank, with all its processes and threads.
struct RankUse {
  int rank = 0;
  std::string host;
  double seconds = 0;  ///< Since it started.
  bool has_ended = false;

  // What it was given.
  double cores = unknown_figure;
  double cpus = unknown_figure;
  double node_cpus = unknown_figure;  ///< Those of all the step's ranks on its node.
  int gpus = 0;
  double limit_mib = unknown_figure;   ///< The node's memory, or a cgroup's limit if that is less.
  double domain_mib = unknown_figure;  ///< The memory of its own NUMA domains.
  int thread_variable = 0;             ///< The one of thread_variables with the largest value...
  int thread_setting = 0;              ///< ...and that value.
  int excess_variables = 0;            ///< A bit for each of them that is more than its CPUs.

  double cpu_seconds = unknown_figure;
  double wait_seconds = unknown_figure;  ///< For a CPU.
  double threads = unknown_figure;
  double busy_cpus = unknown_figure;  ///< The CPUs that its busy threads were allowed.
  bool has_mpi = false;
  double largest_process_kib = unknown_figure;
  double memory_mib = unknown_figure;       ///< The peak of the sum, with shared pages counted once.
  double most_memory_mib = unknown_figure;  ///< That peak can have been no higher.
  // Shares of its pages.
  double remote_share = unknown_figure;    ///< Outside its NUMA domains.
  double forced_share = unknown_figure;    ///< There because of a policy that is not ours.
  double lopsided_share = unknown_figure;  ///< In one of its domains, beyond an even part.

  Series cpu, wait;  ///< In cores.
  Series memory;
};

struct GpuUse {
  int rank = 0;      ///< Whose watcher read it.
  int position = 0;  ///< Among those that it read.
  std::string name;
  double seconds = 0;
  double memory_mib = unknown_figure;  ///< The peak.
  double total_mib = unknown_figure;
  double watts = unknown_figure;  ///< The mean.
  Series busy;                    ///< From 0 to 1.
  Series memory;
};

/// These start with a letter, and a rank's ending with a digit.
std::string use_line(const RankUse& use);
std::string use_line(const GpuUse& use);
/// The first words of such a line, which a later line about the same rank or GPU repeats. Empty for any other line.
std::string_view use_subject(std::string_view line);

/// The latest of what is known of a step.
struct StepUse {
  std::map<int, RankUse> ranks;
  std::map<std::pair<int, int>, GpuUse> gpus;  ///< By rank and position.

  /// Takes whole lines, and skips those that are damaged or about something else.
  void add(std::string_view lines);
  std::string text() const;

  /// The longest time of any rank.
  double seconds() const;
  /// That of the rank that read it; empty where unknown.
  std::string host_of(const GpuUse& gpu) const;
};

/// The first line of a stored report.
constexpr std::string_view usage_format = "launch-usage-1";

}  // namespace launch
