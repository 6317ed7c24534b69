#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/hosts.hpp"
#include "model/rank_setup.hpp"

namespace launch {

/// What a job needs of its nodes.
struct Resources {
  int nodes = 1;
  int ranks_per_node = 1;
  int total_ranks = 1;
  int cpus_per_rank = 0;  ///< As the scheduler counts them; 0 where unknown.
  int node_cpus = 0;      ///< Likewise, all of one node's.
  int exact_cpus = 0;     ///< Where not 0, a node's request must come to just these.
  int gpus_per_node = 0;
  std::string gpu_type;
  std::int64_t memory_mib = 0;          ///< Per node; 0 for the site's default.
  std::int64_t memory_per_cpu_mib = 0;  ///< Where not 0, the form in which the user asked for `memory_mib`.
  bool whole_nodes = true;
  bool overcommit = false;  ///< More ranks than CPUs.

  bool fills_nodes() const { return total_ranks == std::int64_t{nodes} * ranks_per_node; }
};

/// jsrun's slices of one node.
struct ResourceSets {
  int per_node = 1;
  int cores = 0;
  int gpus = 0;
  int ranks = 0;
};

/// Ranks that follow each other, and fill a run of a step's nodes one by one.
struct RankBlock {
  int first_node = 0;
  int nodes = 1;
  int ranks_per_node = 1;
};

/// A host for each node of each block in turn, with the block's ranks as its slots. Empty where `hosts` are too few.
std::vector<Host> hosts_of_blocks(const std::vector<Host>& hosts, const std::vector<RankBlock>& blocks);

std::string blocks_text(const std::vector<RankBlock>& blocks);
std::vector<RankBlock> parse_blocks(std::string_view text);

/// Where several groups of ranks sit that run side by side, such as tasks.
struct Seating {
  int groups = 0;       ///< 0 for an ordinary step.
  int node_groups = 1;  ///< So many have nodes of their own. Further groups share those.
  int nodes = 1;        ///< For each group.
  int slots = 0;        ///< That a group has on each of its nodes, among those of a larger plan.

  int first_node(int group) const { return group % node_groups * nodes; }
  int first_slot(int group) const { return group / node_groups * slots; }

  friend bool operator==(const Seating&, const Seating&) = default;
};

/// How the ranks of a step lie on their nodes.
struct Layout {
  Plan plan;
  Resources resources;
  RankSetup setup;          ///< All but how the rank is started and watched.
  std::vector<Host> hosts;  ///< With their ranks as slots.
  std::optional<ResourceSets> sets;
  std::vector<Layout>
      parts;  ///< Of `launch together`. `plan` is then the first one's, or on shared nodes all of theirs.
  std::vector<RankBlock> blocks;  ///< One for each part.
  Seating seating;
  int local_workers =
      0;  ///< Where not 0, the step is just this many workers beside the driver, for tasks that are steps.
  bool is_local_part = false;            ///< It was asked to use only some of this machine.
  std::optional<int> default_part_gpus;  ///< Set where an array's task gets part of a node without asking for that.
  bool is_estimate = false;
  bool in_shared_queue = false;
  bool site_picks_nics = false;  ///< In the config file of a library.
  Words notes;
};

}  // namespace launch
