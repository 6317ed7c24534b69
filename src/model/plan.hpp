#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/command.hpp"
#include "model/node.hpp"

namespace launch {

/// How one node is to be divided.
struct Placement {
  int ranks = 1;
  int cores_per_rank = 0;            ///< 0 for as many as fit.
  std::optional<int> gpus_per_rank;  ///< Nothing for an even share; 0 leaves GPUs out.
  int max_ranks_per_core = 1;
  bool oversubscribe = false;  ///< Cores and GPUs are shared as far as need be.
  int part_cores = 0;          ///< Where not 0: use only this many cores and `part_gpus` GPUs, lying together.
  int part_gpus = 0;
  int threads_per_core = 0;  ///< Where not 0: use only this many hardware threads of a core, with a thread on each.
  bool interleave = false;   ///< Ranks that share GPUs are numbered round them, for programs that pick rank % count.
};

/// What one of several programs asks of a node that they share.
struct Claim {
  int ranks = 1;
  int cores_per_rank = 0;  ///< 0 for an even share of what the others leave.
  int divisor = 1;         ///< The K of 1/K.
  std::optional<int> gpus_per_rank;
};

/// "RANKS:CORES:K:GPUS", for the wrapper.
std::string claim_text(const Claim& claim);
Claim parse_claim(std::string_view text);

struct RankPlan {
  IdSet cpus;
  int cores = 0;
  IdSet numa;
  std::int64_t memory_mib = 0;
  std::vector<Gpu> gpus;
  Words nics;
};

/// Where the ranks of one node go.
struct Plan {
  Node node;  ///< What was divided.
  std::vector<RankPlan> ranks;
  int threads = 0;  ///< For each rank: its cores, their hardware threads, or its part of a CPU quota.
  int idle_cores = 0;
  int idle_gpus = 0;
  bool shares_cores = false;
  Words notes;
};

/// The part of this machine that a live run uses.
struct Hold {
  IdSet cpus;
  Words gpus;
};

/// What a process was really given.
struct Grant {
  IdSet cpus;
  IdSet memory_nodes;
  Environment environment;  ///< Holds the inherited GPU masks.
};

/// A plan as columns with one group per local rank. An empty column binds nothing.
struct BindingTable {
  std::vector<IdSet> cpus;
  std::vector<IdSet> numa;
  std::vector<Words> gpus;
  std::vector<Words> nics;
  Words spare_gpus;  ///< Those that no rank has.
};

BindingTable table_of(const Plan& plan);

/// A column as one word, with its groups joined by "/". Nothing where that form cannot hold it.
std::optional<std::string> column_text(const std::vector<IdSet>& column);
std::optional<std::string> column_text(const std::vector<Words>& column);
std::vector<IdSet> parse_id_column(std::string_view text);
std::vector<Words> parse_name_column(std::string_view text);

/// What is done to one rank before its program starts. An empty set binds nothing.
struct Binding {
  IdSet cpus;
  IdSet numa;
  EnvironmentChanges env;
  Words warnings;
};

}  // namespace launch
